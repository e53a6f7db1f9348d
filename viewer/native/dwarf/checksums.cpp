// libdw does not expose the checksums in a line table, so this file parses the table's header.
#include "dwarf/checksums.h"

#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <protozero/varint.hpp>
#include <stdexcept>
#include <vector>

#include "dwarf/dies.h"
#include "dwarf/elf_file.h"

namespace xfertrace {
namespace {

// Reads DWARF values in order. It throws at the end of its bytes, and at an unknown form.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_ = rest_.substr(size);
    return taken;
  }

  uint64_t fixed(size_t size) {
    uint64_t value = 0;
    std::memcpy(&value, take(size).data(), size);
    return value;
  }

  uint64_t varint() {
    const char* at = rest_.data();
    const uint64_t value = protozero::decode_varint(&at, at + rest_.size());
    rest_.remove_prefix(at - rest_.data());
    return value;
  }

  std::string_view value(uint64_t form, size_t offset_size) {
    switch (form) {
      case DW_FORM_string: return take(std::min(rest_.find('\0'), rest_.size()) + 1);
      case DW_FORM_line_strp:
      case DW_FORM_strp: return take(offset_size);
      case DW_FORM_data1: return take(1);
      case DW_FORM_data2: return take(2);
      case DW_FORM_data16: return take(16);
      case DW_FORM_udata: varint(); return {};
      default: throw std::out_of_range("form");
    }
  }

 private:
  std::string_view rest_;
};

// Reads a table of directories or files, and returns each entry's MD5, which may be empty.
std::vector<std::string_view> read_checksums(Cursor& header, size_t offset_size) {
  std::vector<std::pair<uint64_t, uint64_t>> columns(header.fixed(1));
  for (auto& [content, form] : columns) {
    content = header.varint();
    form = header.varint();
  }
  std::vector<std::string_view> checksums;
  for (uint64_t left = header.varint(); left > 0 && !columns.empty(); --left) {
    checksums.emplace_back();
    for (const auto& [content, form] : columns) {
      const std::string_view value = header.value(form, offset_size);
      if (content == DW_LNCT_MD5) checksums.back() = value;
    }
  }
  return checksums;
}

std::vector<std::string_view> file_checksums(Cursor header) {
  const size_t offset_size = header.fixed(4) == UINT32_MAX ? 8 : 4;
  header.take(offset_size == 8 ? 8 : 0);
  if (header.fixed(2) != 5) return {};
  // Skip the sizes of addresses, the header's length, and five bytes that concern the line program.
  header.take(2 + offset_size + 5);
  header.take(header.fixed(1) - 1);
  read_checksums(header, offset_size);
  return read_checksums(header, offset_size);
}

// If the section was compressed, libdw has already decompressed it in place.
std::string_view line_section(Elf* elf) {
  size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header{};
    gelf_getshdr(section, &header);
    const char* name = elf_strptr(elf, names, header.sh_name);
    const Elf_Data* data = name != nullptr && name == std::string_view(".debug_line")
                               ? elf_getdata(section, nullptr)
                               : nullptr;
    if (data != nullptr && data->d_buf != nullptr)
      return {static_cast<char*>(data->d_buf), data->d_size};
  }
  return {};
}

}  // namespace

std::string checksum_of(Dwarf_Die unit, const std::string& file) {
  const std::optional<Dwarf_Word> start = number_of(unit, DW_AT_stmt_list);
  Dwarf_Files* files = nullptr;
  if (!start || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
  std::vector<std::string_view> checksums;
  try {
    checksums = file_checksums(
        Cursor(line_section(dwarf_getelf(dwarf_cu_getdwarf(unit.cu))).substr(*start)));
  } catch (const std::exception&) {
    return {};
  }
  for (size_t index = 0; index < checksums.size(); ++index) {
    const std::filesystem::path path =
        absolute(dwarf_filesrc(files, index, nullptr, nullptr), unit);
    // GNU as writes zeros for a file that it has no checksum of.
    const bool is_given = checksums[index].find_first_not_of('\0') != std::string_view::npos;
    if (is_given && path.lexically_normal() == file) return hexadecimal(checksums[index]);
  }
  return {};
}

}  // namespace xfertrace
