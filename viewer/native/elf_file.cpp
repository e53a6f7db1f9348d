#include "elf_file.h"

#include <cxxabi.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <span>

namespace xfertrace {
namespace {

std::string demangled(const char* name) {
  if (!std::string_view(name).starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  return plain ? plain.get() : name;
}

}  // namespace

ElfFile::ElfFile(const char* path) : descriptor_(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  elf_version(EV_CURRENT);
  if (descriptor_ >= 0) elf_ = elf_begin(descriptor_, ELF_C_READ_MMAP, nullptr);
  if (!is_open()) return;
  dwarf_ = dwarf_begin_elf(elf_, DWARF_C_READ, nullptr);
  const void* id = nullptr;
  const ssize_t size = std::max<ssize_t>(dwelf_elf_gnu_build_id(elf_, &id), 0);
  for (const uint8_t byte : std::span(static_cast<const uint8_t*>(id), size)) {
    build_id_ += "0123456789abcdef"[byte >> 4U];
    build_id_ += "0123456789abcdef"[byte & 15U];
  }
}

ElfFile::~ElfFile() {
  dwarf_end(dwarf_);
  elf_end(elf_);
  if (descriptor_ >= 0) close(descriptor_);
}

void ElfFile::read_symbols() {
  for (Elf_Scn* section = elf_nextscn(elf_, nullptr); section != nullptr;
       section = elf_nextscn(elf_, section)) {
    GElf_Shdr header{};
    gelf_getshdr(section, &header);
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0) continue;
      const char* name = elf_strptr(elf_, header.sh_link, symbol.st_name);
      if (name != nullptr) functions_.push_back({symbol.st_value, symbol.st_size, name});
    }
  }
  std::stable_sort(functions_.begin(), functions_.end(),
                   [](const Symbol& one, const Symbol& other) { return one.start < other.start; });
}

// The nearest symbol will not do: in a stripped library it is usually some other function's.
std::string ElfFile::function_at(uint64_t address) {
  if (functions_.empty()) read_symbols();
  const auto after =
      std::upper_bound(functions_.begin(), functions_.end(), address,
                       [](uint64_t wanted, const Symbol& symbol) { return wanted < symbol.start; });
  if (after == functions_.begin() || address - after[-1].start >= after[-1].size) return {};
  return demangled(after[-1].name);
}

}  // namespace xfertrace
