#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace xfertrace {

std::string hexadecimal(std::string_view bytes);

// An executable or library, read as data. libdwfl is not used, as it may go to a debuginfod server.
class ElfFile {
 public:
  explicit ElfFile(const char* path);
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  [[nodiscard]] bool is_open() const { return elf_ != nullptr && elf_kind(elf_) == ELF_K_ELF; }
  // In hexadecimal; empty if there is none.
  [[nodiscard]] const std::string& build_id() const { return build_id_; }
  // Null without debug information.
  [[nodiscard]] Dwarf* dwarf() const { return dwarf_; }

  // Returns the `size` bytes at a virtual address, or nothing unless the file has all of them.
  [[nodiscard]] std::string_view code_at(uint64_t address, size_t size) const;

  // The name of its separate debug file, or null.
  [[nodiscard]] const char* debug_link() const;

  // The demangled name of the function or variable that covers `address`, or the empty string.
  std::string symbol_at(uint64_t address);

  // The demangled names of all that cover it. Functions with identical code can share an address.
  std::vector<std::string> symbols_at(uint64_t address);

  // 0 if no symbol has that name.
  uint64_t address_of(std::string_view symbol);

 private:
  struct Symbol {
    uint64_t start;
    uint64_t size;
    const char* name;
  };

  void read_symbols();

  int descriptor_;
  Elf* elf_ = nullptr;
  Dwarf* dwarf_ = nullptr;
  std::string build_id_;
  std::vector<Symbol> symbols_;
};

}  // namespace xfertrace
