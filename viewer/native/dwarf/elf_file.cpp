#include "dwarf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "dwarf/demangle.h"
#include "dwarf/linked_files.h"

namespace xfertrace {

std::string hexadecimal(std::string_view bytes) {
  std::string text;
  for (const uint8_t byte : bytes) {
    text += "0123456789abcdef"[byte >> 4U];
    text += "0123456789abcdef"[byte & 15U];
  }
  return text;
}

ElfFile::ElfFile(const char* path) : descriptor_(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  elf_version(EV_CURRENT);
  if (descriptor_ >= 0) elf_ = elf_begin(descriptor_, ELF_C_READ_MMAP, nullptr);
  if (!is_open()) return;
  dwarf_ = dwarf_begin_elf(elf_, DWARF_C_READ, nullptr);
  if (dwarf_ != nullptr && links_to_special_file(dwarf_, path)) {
    dwarf_end(std::exchange(dwarf_, nullptr));
  }
  const void* id = nullptr;
  const ssize_t size = std::max<ssize_t>(dwelf_elf_gnu_build_id(elf_, &id), 0);
  build_id_ = hexadecimal({static_cast<const char*>(id), static_cast<size_t>(size)});
}

ElfFile::~ElfFile() {
  dwarf_end(dwarf_);
  elf_end(elf_);
  if (descriptor_ >= 0) close(descriptor_);
}

std::string_view ElfFile::code_at(uint64_t address, size_t size) const {
  size_t length = 0;
  const char* image = elf_rawfile(elf_, &length);
  GElf_Phdr segment{};
  for (int i = 0; gelf_getphdr(elf_, i, &segment) != nullptr; ++i) {
    const uint64_t inside = address - segment.p_vaddr;
    const uint64_t offset = segment.p_offset + inside;
    if (segment.p_type != PT_LOAD || inside >= segment.p_filesz) continue;
    if (offset < length && size <= length - offset) return {image + offset, size};
  }
  return {};
}

const char* ElfFile::debug_link() const {
  GElf_Word checksum = 0;
  return dwelf_elf_gnu_debuglink(elf_, &checksum);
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
      const int type = GELF_ST_TYPE(symbol.st_info);
      if ((type != STT_FUNC && type != STT_OBJECT) || symbol.st_size == 0) continue;
      const char* name = elf_strptr(elf_, header.sh_link, symbol.st_name);
      if (name != nullptr) symbols_.push_back({symbol.st_value, symbol.st_size, name});
    }
  }
  std::stable_sort(symbols_.begin(), symbols_.end(),
                   [](const Symbol& one, const Symbol& other) { return one.start < other.start; });
}

// The symbol must cover the address. In a stripped library, the nearest symbol before it usually
// belongs to another function.
std::vector<std::string> ElfFile::symbols_at(uint64_t address) {
  if (symbols_.empty()) read_symbols();
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::start);
  std::vector<std::string> names;
  for (auto symbol = std::make_reverse_iterator(after);
       symbol != symbols_.rend() && symbol->start == after[-1].start; ++symbol) {
    if (address - symbol->start < symbol->size) names.push_back(demangled(symbol->name));
  }
  return names;
}

std::string ElfFile::symbol_at(uint64_t address) {
  const std::vector<std::string> names = symbols_at(address);
  return names.empty() ? "" : names.front();
}

uint64_t ElfFile::address_of(std::string_view symbol) {
  if (symbols_.empty()) read_symbols();
  const auto found = std::ranges::find(symbols_, symbol, &Symbol::name);
  return found != symbols_.end() ? found->start : 0;
}

}  // namespace xfertrace
