#include "linker/file_symbols.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <span>

#include "base/descriptor.h"
#include "linker/dynamic_section.h"

namespace xfertrace {
namespace {

// The file of a loaded module. Nothing in it is trusted, as a build may have replaced it since.
class ModuleFile {
 public:
  explicit ModuleFile(const dl_phdr_info& module) : module_(module) {
    const Descriptor file(*module.dlpi_name != 0 ? module.dlpi_name : "/proc/self/exe", O_RDONLY);
    struct stat status{};
    if (fstat(file.number(), &status) != 0) return;
    const auto size = static_cast<size_t>(status.st_size);
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
    if (start != MAP_FAILED) bytes_ = {static_cast<char*>(start), size};
  }
  ModuleFile(const ModuleFile&) = delete;
  ModuleFile& operator=(const ModuleFile&) = delete;
  ~ModuleFile() {
    if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
  }

  // Returns no items unless the file has them all.
  template <class Item>
  [[nodiscard]] std::span<const Item> items(uint64_t offset, uint64_t count) const {
    const bool fits = offset <= bytes_.size() && count <= (bytes_.size() - offset) / sizeof(Item);
    if (!fits || offset % alignof(Item) != 0) return {};
    return {reinterpret_cast<const Item*>(bytes_.subspan(offset).data()), count};
  }

  [[nodiscard]] std::span<const ElfW(Shdr)> sections() const {
    const auto header = items<ElfW(Ehdr)>(0, 1);
    if (header.empty()) return {};
    return items<ElfW(Shdr)>(header[0].e_shoff, header[0].e_shnum);
  }

  // Whether the file has the same code for the function as the memory at its address.
  [[nodiscard]] bool is_loaded(const ElfW(Sym) & function) const {
    const std::span segments(module_.dlpi_phdr, module_.dlpi_phnum);
    return std::ranges::any_of(segments, [&](const ElfW(Phdr) & segment) {
      const uint64_t offset = function.st_value - segment.p_vaddr;
      if (!DynamicSection::is_code(segment) || offset > segment.p_filesz ||
          function.st_size > segment.p_filesz - offset) {
        return false;
      }
      const auto* loaded = reinterpret_cast<const char*>(module_.dlpi_addr + function.st_value);
      return std::ranges::equal(items<char>(segment.p_offset + offset, function.st_size),
                                std::span(loaded, function.st_size));
    });
  }

 private:
  dl_phdr_info module_;
  std::span<char> bytes_;
};

}  // namespace

Functions functions_in_file(const dl_phdr_info& module, bool (*is_wanted)(std::string_view name)) {
  const ModuleFile file(module);
  const auto sections = file.sections();
  Functions functions;
  for (const ElfW(Shdr) & table : sections) {
    if (table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM) continue;
    if (table.sh_link >= sections.size()) return {};
    const ElfW(Shdr)& strings = sections[table.sh_link];
    const auto names = file.items<char>(strings.sh_offset, strings.sh_size);
    if (names.empty() || names.back() != 0) return {};
    const uint64_t count = table.sh_size / sizeof(ElfW(Sym));
    for (const ElfW(Sym) & symbol : file.items<ElfW(Sym)>(table.sh_offset, count)) {
      const bool is_function = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
                               symbol.st_shndx != SHN_UNDEF && symbol.st_size > 0;
      if (!is_function || symbol.st_name >= names.size()) continue;
      const std::string_view name = &names[symbol.st_name];
      if (!is_wanted(name)) continue;
      if (!file.is_loaded(symbol)) return {};
      functions.emplace(name, module.dlpi_addr + symbol.st_value);
    }
  }
  return functions;
}

}  // namespace xfertrace
