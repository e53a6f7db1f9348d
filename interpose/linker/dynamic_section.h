#pragma once

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>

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
  static uintptr_t page_of(uintptr_t address) { return address - address % sysconf(_SC_PAGESIZE); }

  uintptr_t bias_;
  std::span<const ElfW(Phdr)> headers_;
  ElfW(Dyn) * entries_ = nullptr;
};

}  // namespace xfertrace
