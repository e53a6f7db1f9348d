#pragma once

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/processor.h"

namespace xfertrace {

// Reads and patches the ELF dynamic section of a loaded module.
class DynamicSection {
 public:
  explicit DynamicSection(const dl_phdr_info& module)
      : bias_(module.dlpi_addr), headers_(module.dlpi_phdr, module.dlpi_phnum) {
    for (const ElfW(Phdr) & header : headers_) {
      if (header.p_type == PT_DYNAMIC) {
        entries_ = reinterpret_cast<ElfW(Dyn)*>(bias_ + header.p_vaddr);
      }
    }
  }

  [[nodiscard]] uintptr_t bias() const { return bias_; }

  [[nodiscard]] bool is_of_module_at(const void* address) const {
    return std::ranges::any_of(headers_, [&](const ElfW(Phdr) & header) {
      const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - bias_ - header.p_vaddr;
      return header.p_type == PT_LOAD && offset < header.p_memsz;
    });
  }

  static bool is_code(const ElfW(Phdr) & header) {
    constexpr ElfW(Word) kFlags = PF_R | PF_X;
    return header.p_type == PT_LOAD && (header.p_flags & kFlags) == kFlags;
  }

  [[nodiscard]] std::vector<std::span<const char>> code() const {
    std::vector<std::span<const char>> segments;
    for (const ElfW(Phdr) & header : headers_) {
      if (!is_code(header)) continue;
      segments.emplace_back(reinterpret_cast<const char*>(bias_ + header.p_vaddr), header.p_filesz);
    }
    return segments;
  }

  // Returns the address of the entry's value, or null if the module has no such entry.
  [[nodiscard]] uintptr_t* find(ElfW(Sxword) tag) const {
    for (ElfW(Dyn)* item = entries_; item != nullptr && item->d_tag != DT_NULL; ++item) {
      if (item->d_tag == tag) return &item->d_un.d_val;
    }
    return nullptr;
  }

  [[nodiscard]] uintptr_t entry(ElfW(Sxword) tag) const {
    const uintptr_t* value = find(tag);
    return value != nullptr ? *value : 0;
  }

  // Returns the table that an entry points to. glibc has usually added the load bias to the entry
  // already, but an address below the bias still needs it.
  template <class Item>
  [[nodiscard]] const Item* table(ElfW(Sxword) tag) const {
    const uintptr_t address = entry(tag);
    return reinterpret_cast<const Item*>(address != 0 && address < bias_ ? address + bias_
                                                                         : address);
  }

  // Calls `visit(name, symbol, relocation)` for each entry of the module's import tables. These
  // include the module's own symbols that another module could displace.
  void for_each_import(const auto& visit) const {
    const auto* symbols = table<ElfW(Sym)>(DT_SYMTAB);
    const auto* names = table<char>(DT_STRTAB);
    if (symbols == nullptr || names == nullptr) return;
    const auto visit_import = [&](const ElfW(Rela) & relocation) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != processor::kJumpSlotRelocation && type != processor::kGlobalDataRelocation)
        return;
      const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      visit(std::string_view(names + symbol.st_name), symbol, relocation);
    };
    std::ranges::for_each(relocations(DT_JMPREL, DT_PLTRELSZ), visit_import);
    // The relative relocations come first, and a large library has millions.
    const auto others = relocations(DT_RELA, DT_RELASZ);
    const size_t relative = std::min(entry(DT_RELACOUNT), others.size());
    std::ranges::for_each(others.subspan(relative), visit_import);
  }

  // Whether the dynamic linker makes the word read-only once it has relocated the module (RELRO).
  [[nodiscard]] bool is_relro(const uintptr_t& word) const {
    const auto address = reinterpret_cast<uintptr_t>(&word);
    return std::ranges::any_of(headers_, [&](const ElfW(Phdr) & header) {
      const uintptr_t start = bias_ + header.p_vaddr;
      return header.p_type == PT_GNU_RELRO && address >= page_of(start) &&
             address < page_of(start + header.p_memsz);
    });
  }

  // Changes a word that the dynamic linker has filled in, and may since have made read-only. Where
  // the system forbids that, the word stays as it is.
  void overwrite(uintptr_t& word, uintptr_t value) const {
    const auto address = reinterpret_cast<uintptr_t>(&word);
    const bool is_protected = is_relro(word);
    auto* page = reinterpret_cast<void*>(page_of(address));
    if (is_protected && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return;
    std::atomic_ref(word).store(value);
    if (is_protected) mprotect(page, 1, PROT_READ);
  }

 private:
  [[nodiscard]] std::span<const ElfW(Rela)> relocations(ElfW(Sxword) tag, ElfW(Sxword) size) const {
    const auto* first = table<ElfW(Rela)>(tag);
    return {first, first != nullptr ? entry(size) / sizeof(ElfW(Rela)) : 0};
  }

  static uintptr_t page_of(uintptr_t address) { return address - address % sysconf(_SC_PAGESIZE); }

  uintptr_t bias_;
  std::span<const ElfW(Phdr)> headers_;
  ElfW(Dyn) * entries_ = nullptr;
};

}  // namespace xfertrace
