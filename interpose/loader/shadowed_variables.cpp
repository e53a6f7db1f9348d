#include "loader/shadowed_variables.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <span>

#include "origin/modules.h"
#include "processor.h"

namespace xfertrace {
namespace {

struct Library {
  uintptr_t bias = 0;
  AddressRange read_only_pages;
  const ElfW(Dyn) * dynamic = nullptr;

  [[nodiscard]] uintptr_t entry(ElfW(Sxword) tag) const {
    for (const ElfW(Dyn)* item = dynamic; item != nullptr && item->d_tag != DT_NULL; ++item) {
      if (item->d_tag == tag) return item->d_un.d_val;
    }
    return 0;
  }

  // glibc has usually relocated these entries already.
  template <class Item>
  [[nodiscard]] const Item* table(ElfW(Sxword) tag) const {
    const uintptr_t address = entry(tag);
    return reinterpret_cast<const Item*>(address != 0 && address < bias ? address + bias : address);
  }
};

uintptr_t page_of(uintptr_t address) { return address - address % sysconf(_SC_PAGESIZE); }

void rebind(const Library& library, uintptr_t& slot, uintptr_t variable) {
  const auto address = reinterpret_cast<uintptr_t>(&slot);
  auto* page = reinterpret_cast<void*>(page_of(address));
  const bool is_protected = library.read_only_pages.contains(address);
  if (is_protected && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return;
  slot = variable;
  if (is_protected) mprotect(page, 1, PROT_READ);
}

void repair(const Library& library) {
  const auto* relocations = library.table<ElfW(Rela)>(DT_RELA);
  const auto* symbols = library.table<ElfW(Sym)>(DT_SYMTAB);
  if (relocations == nullptr || symbols == nullptr) return;
  const std::span all(relocations, library.entry(DT_RELASZ) / sizeof(ElfW(Rela)));
  for (const ElfW(Rela) & relocation : all.subspan(library.entry(DT_RELACOUNT))) {
    if (ELF64_R_TYPE(relocation.r_info) != processor::kGlobalDataRelocation) continue;
    const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
    auto& slot = *reinterpret_cast<uintptr_t*>(library.bias + relocation.r_offset);
    if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF &&
        is_recorder_code(slot)) {
      rebind(library, slot, library.bias + symbol.st_value);
    }
  }
}

int visit(dl_phdr_info* info, size_t /*size*/, void* code) {
  Library library{info->dlpi_addr};
  bool holds_code = false;
  for (const ElfW(Phdr) & header : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
    const uintptr_t start = library.bias + header.p_vaddr;
    const AddressRange range{start, start + header.p_memsz};
    holds_code |= header.p_type == PT_LOAD && range.contains(reinterpret_cast<uintptr_t>(code));
    if (header.p_type == PT_DYNAMIC) library.dynamic = reinterpret_cast<const ElfW(Dyn)*>(start);
    if (header.p_type == PT_GNU_RELRO)
      library.read_only_pages = {page_of(start), page_of(range.end)};
  }
  if (holds_code) repair(library);
  return holds_code ? 1 : 0;
}

}  // namespace

void unshadow_variables(const void* code) { dl_iterate_phdr(visit, const_cast<void*>(code)); }

}  // namespace xfertrace
