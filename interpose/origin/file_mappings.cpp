#include "origin/file_mappings.h"

#include <sys/stat.h>

#include <array>
#include <charconv>
#include <climits>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/range_map.h"
#include "origin/budget.h"
#include "origin/modules.h"
#include "record/live_names.h"
#include "record/string_pool.h"

namespace xfertrace {
namespace {

struct KnownMapping {
  uint64_t id;
  uint64_t offset;
  const char* path;
};

struct Mappings {
  RangeMap<KnownMapping> by_address;
  Budget budget;
};

std::string_view take_field(std::string_view& line, char end = ' ') {
  const std::string_view field = line.substr(0, line.find(end));
  line.remove_prefix(std::min(line.size(), field.size() + 1));
  return field;
}

uint64_t from_hex(std::string_view text) {
  uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, 16);
  return value;
}

std::string to_hex(uint64_t value) {
  std::array<char, 16> digits{};
  return {digits.begin(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr};
}

// A line of /proc/self/maps has the form START-END PERMISSIONS OFFSET DEVICE INODE PATH.
event::FileMapping parse_maps_line(std::string_view line) {
  event::FileMapping mapping{.address = from_hex(take_field(line, '-'))};
  mapping.bytes = from_hex(take_field(line)) - mapping.address;
  take_field(line);
  mapping.offset = from_hex(take_field(line));
  mapping.path = line.substr(std::min(line.find('/'), line.size()));
  return mapping;
}

std::optional<event::FileMapping> ask_kernel(uintptr_t address) {
  const Descriptor maps("/proc/self/maps", O_RDONLY);
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t size = 0; (size = read(maps.number(), block.data(), block.size())) > 0;) {
    text.append(block.data(), size);
    std::string_view rest = text;
    while (rest.find('\n') != std::string_view::npos) {
      event::FileMapping mapping = parse_maps_line(take_field(rest, '\n'));
      if (mapping.address > address) return std::nullopt;
      if (address - mapping.address < mapping.bytes) return mapping;
    }
    text.erase(0, text.size() - rest.size());
  }
  return std::nullopt;
}

// Whether a mapping is of an ordinary file that is worth naming. Shared memory and deleted files
// are only buffers, and data in a loaded module is named by its symbols.
bool is_data_file(const event::FileMapping& mapping) {
  struct stat status{};
  return !mapping.path.starts_with("/dev/") && stat(mapping.path.c_str(), &status) == 0 &&
         S_ISREG(status.st_mode) && loaded_modules()->find(mapping.address) == nullptr;
}

// A known mapping must be checked before each use, because when a program unmaps one file and maps
// another, the kernel usually reuses the address.
bool is_still_mapped(const RangeMap<KnownMapping>::Range& known) {
  const std::string link = "/proc/self/map_files/" + to_hex(known.start) + "-" + to_hex(known.end);
  std::array<char, PATH_MAX> path{};
  return readlink(link.c_str(), path.data(), path.size() - 1) > 0 &&
         std::string_view(path.data()) == known.value.path;
}

uint32_t look_up(uintptr_t address, Mappings& mappings) {
  std::optional<event::FileMapping> found = ask_kernel(address);
  const auto before = mappings.by_address.erase(address);
  if (!found || !is_data_file(*found)) return 0;
  KnownMapping known{0, found->offset, pooled_text(found->path)};
  for (const auto& [start, end, old] : before) {
    const bool is_same = start == found->address && end - start == found->bytes;
    if (is_same && old.offset == known.offset && old.path == known.path) known.id = old.id;
  }
  if (known.id == 0) {
    known.id = found->id = static_cast<uint32_t>(next_id<event::FileMapping>());
    emit_definition(*found);
  }
  mappings.by_address.insert(found->address, found->bytes, known);
  return static_cast<uint32_t>(known.id);
}

}  // namespace

uint32_t file_mapping_at(uintptr_t address, KnownStack& stack, bool is_new_buffer) {
  Mappings& mappings = ProcessLocal<Mappings>::get();
  const auto known = mappings.by_address.find_range(address);
  if (known && !is_new_buffer && is_still_mapped(*known)) return known->value.id;
  const bool may_be_file = known || is_new_buffer || stack.copies_files;
  if (!may_be_file || !mappings.budget.has_time()) return 0;
  const uint64_t start = now();
  const uint32_t id = look_up(address, mappings);
  mappings.budget.spend(start);
  stack.copies_files = id != 0;
  return id;
}

}  // namespace xfertrace
