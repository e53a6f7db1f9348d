#include "linker/imports.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <atomic>

#include "base/processor.h"
#include "linker/fork_guard.h"
#include "linker/real_symbols.h"

namespace xfertrace {
namespace {

// Has the kernel add 0 to the word, atomically, which fails if its page is read-only.
bool is_writable(uintptr_t& word) {
  uint32_t unused = 0;
  return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, &word,
                 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

void redirect(const DynamicSection& module, const ElfW(Rela) & relocation,
              const Redirection& redirection) {
  auto& slot = *reinterpret_cast<uintptr_t*>(module.bias() + relocation.r_offset);
  uintptr_t value = std::atomic_ref(slot).load(std::memory_order_relaxed);
  // Until its first call, a lazily bound import points into its own module.
  const bool is_unbound = ELF64_R_TYPE(relocation.r_info) == processor::kJumpSlotRelocation &&
                          module.is_of_module_at(reinterpret_cast<void*>(value));
  const bool is_real = value == reinterpret_cast<uintptr_t>(redirection.real);
  if (is_unbound ? !redirection.takes_unbound : !is_real) return;
  const auto hook = reinterpret_cast<uintptr_t>(redirection.hook);
  const bool is_read_only = !is_writable(slot);
  // A table that is yet to be made read-only belongs to a module that another thread is loading.
  // The dynamic linker would crash if we protected it now.
  if (is_read_only != module.is_relro(slot)) return;
  if (is_read_only) {
    module.overwrite(slot, hook);
  } else {
    std::atomic_ref(slot).compare_exchange_strong(value, hook);
  }
}

}  // namespace

void ImportRedirector::visit(const DynamicSection& module) const {
  module.for_each_import(
      [&](std::string_view name, const ElfW(Sym) & symbol, const ElfW(Rela) & relocation) {
        if (symbol.st_shndx != SHN_UNDEF) return;
        for (const Redirection& redirection : redirections_) {
          if (name == redirection.symbol) redirect(module, relocation, redirection);
        }
      });
}

bool ImportRedirector::visit_new_modules() {
  const uint64_t known_loads = loads_;
  bool has_visited = false;
  // glibc holds a lock around this loop, so no module is unloaded during it, and two threads never
  // change a page's protection at once.
  for_each_module([&](const dl_phdr_info& loaded) {
    loads_ = loaded.dlpi_adds;
    if (loads_ == known_loads) return true;
    const DynamicSection module(loaded);
    if (!module.is_of_module_at(&kRecorderStart) && is_wanted_(file_name_in(loaded.dlpi_name)) &&
        visited_.insert(module.bias()).second) {
      visit(module);
      has_visited = true;
    }
    return false;
  });
  return has_visited;
}

}  // namespace xfertrace
