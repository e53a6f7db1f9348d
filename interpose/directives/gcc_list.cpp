#include "directives/gcc_list.h"

#include <algorithm>

#include "base/safe_read.h"

namespace xfertrace::directives {
namespace {

// The low byte of a kind, as in GCC's gomp-constants.h. The high byte is the alignment's logarithm.
enum Kind : uint8_t {
  kTo = 1,
  kFrom = 2,
  kPointer = 4,
  kDescriptor = 5,
  kFirstPrivate = 12,
  kStruct = 28,
  kAlwaysPointer = 29,
  kAttach = 80,
  kDetach = 81,
  kUnorderedStruct = 92,
  kForced = 128,
  kForcedDetach = 209,
};

constexpr size_t kPointerBytes = sizeof(void*);
constexpr size_t kLargestScalar = 16;
constexpr uint64_t kScalarTrait = 4;

uint8_t kind_of(const MapList& list, size_t entry) { return list.kinds[entry] & 0xFFU; }

// Whether the kind is that of `create`, `copyin`, `copyout`, `copy` or a clause of `update`.
bool is_plain(uint8_t kind) { return (kind & ~kForced) <= (kTo | kFrom); }
bool is_struct(uint8_t kind) { return kind == kStruct || kind == kUnorderedStruct; }
bool is_attachment(uint8_t kind) {
  return kind == kAttach || kind == kDetach || kind == kForcedDetach;
}
// For these kinds, the entry's size field holds the bias: the offset of the section in its array.
bool is_pointer(uint8_t kind) {
  return kind == kPointer || kind == kAlwaysPointer || is_attachment(kind);
}

uint64_t traits_of(uint8_t kind, size_t bytes) {
  const uint64_t motion = is_plain(kind) ? kind & (kTo | kFrom) : kind == kFirstPrivate ? kTo : 0;
  return motion | (bytes <= kLargestScalar ? kScalarTrait : 0);
}

// GCC may list a struct's member only to reserve room for a pointer that another entry attaches.
// This returns that other entry, or `member` itself if there is none.
size_t pointer_entry_for(const MapList& list, size_t member) {
  if ((traits_of(kind_of(list, member), 0) & (kTo | kFrom)) != 0) return member;
  for (size_t entry = 0; entry < list.count; ++entry) {
    const bool is_same = list.addresses[entry] == list.addresses[member];
    if (is_same && is_attachment(kind_of(list, entry))) return entry;
  }
  return member;
}

// An attachment need not follow its array's entry, and may be a clause of its own. So the array is
// found by reading the pointer, and is added as a new item if it is not in the list.
void add_attachment(const MapList& list, size_t entry, Contents& contents) {
  uintptr_t pointer = 0;
  safe_read(list.addresses[entry], {&pointer, 1});
  const size_t bias = list.sizes[entry];
  std::vector<Item>& items = contents.items;
  const auto found = std::find_if(items.rbegin(), items.rend(),
                                  [&](const Item& item) { return item.address == pointer + bias; });
  const size_t item = found != items.rend() ? items.rend() - found - 1 : items.size();
  if (item == items.size()) items.push_back({.address = pointer + bias});
  items[item].bias = bias;
  contents.parts[entry] = {list.addresses[entry], kPointerBytes, item, Role::DESCRIPTOR};
  if (entry > 0 && kind_of(list, entry - 1) == kDescriptor) {
    contents.parts[entry - 1] = {list.addresses[entry - 1], list.sizes[entry - 1], item,
                                 Role::DESCRIPTOR};
  }
}

void add_entry(const MapList& list, size_t entry, Contents& contents) {
  const uint8_t kind = kind_of(list, entry);
  const uintptr_t address = list.addresses[entry];
  const size_t size = list.sizes[entry];
  std::vector<Item>& items = contents.items;
  if (is_attachment(kind)) return add_attachment(list, entry, contents);
  if (kind != kDescriptor && !is_pointer(kind)) {
    contents.parts[entry] = {address, size, items.size(), Role::CONTENT};
    items.push_back({address, size, 0, traits_of(kind, size)});
  } else if (!items.empty()) {
    contents.parts[entry] = {address, is_pointer(kind) ? kPointerBytes : size, items.size() - 1,
                             Role::DESCRIPTOR};
    if (is_pointer(kind) && items.back().bias == 0) items.back().bias = size;
  }
}

class Layout {
 public:
  explicit Layout(size_t table_bytes) : size_(table_bytes) {
    if (table_bytes == 0) return;
    alignment_ = 4 * kPointerBytes;
    block_.parts.push_back({0, table_bytes, 0, Role::ARGUMENTS});
  }

  // Returns the offset of an object whose first `unmapped` bytes take no room.
  size_t reserve(uint16_t kind, size_t bytes, size_t unmapped = 0) {
    const size_t alignment = size_t{1} << (kind >> 8U & 63U);
    alignment_ = std::max(alignment_, alignment);
    const size_t offset = (size_ - unmapped + alignment - 1) & ~(alignment - 1);
    size_ = offset + bytes;
    return offset;
  }

  void place(Part part, size_t offset) {
    part.start = offset;
    block_.parts.push_back(part);
  }

  Block finish() && {
    block_.bytes = size_ + alignment_ - 1;
    return std::move(block_);
  }

 private:
  Block block_;
  size_t size_;
  size_t alignment_ = kPointerBytes;
};

bool is_inside_descriptor(const MapList& list, size_t entry) {
  size_t before = entry;
  while (before > 0 && kind_of(list, before) == kPointer) --before;
  return before != entry && kind_of(list, before) == kDescriptor &&
         list.addresses[entry] - list.addresses[before] < list.sizes[before];
}

}  // namespace

size_t MapList::bytes_to_map(size_t entry) const {
  const uint8_t kind = kind_of(*this, entry);
  if (addresses[entry] == 0) return 0;
  if (kind == kPointer) return is_inside_descriptor(*this, entry) ? 0 : kPointerBytes;
  return is_plain(kind) || kind == kDescriptor || kind == kFirstPrivate ? sizes[entry] : 0;
}

void read_contents(const MapList& list, Contents& contents) {
  contents.items.clear();
  contents.parts.assign(list.count, {});
  std::vector<size_t> placeholders;
  for (size_t entry = 0, members_end = 0; entry < list.count; ++entry) {
    if (is_struct(kind_of(list, entry))) {
      members_end = entry + 1 + list.sizes[entry];
    } else if (entry < members_end && pointer_entry_for(list, entry) != entry) {
      placeholders.push_back(entry);
    } else {
      add_entry(list, entry, contents);
    }
  }
  for (const size_t entry : placeholders) {
    contents.parts[entry] = contents.parts[pointer_entry_for(list, entry)];
    contents.parts[entry].bytes = list.sizes[entry];
  }
}

Block lay_out(const MapList& list, const Contents& contents, const std::vector<bool>& is_present,
              size_t first, size_t end, size_t table_bytes) {
  Layout layout(table_bytes);
  for (size_t entry = first; entry < end; ++entry) {
    const uint8_t kind = kind_of(list, entry);
    const uintptr_t address = list.addresses[entry];
    if (is_struct(kind) && list.sizes[entry] - 1 < end - entry - 1) {
      const size_t last = entry + list.sizes[entry];
      if (!is_present[entry + 1]) {
        const size_t struct_bytes = list.addresses[last] + list.sizes[last] - address;
        const size_t offset =
            layout.reserve(list.kinds[entry], struct_bytes, list.addresses[entry + 1] - address);
        for (size_t member = entry + 1; member <= last; ++member) {
          layout.place(contents.parts[member], offset + list.addresses[member] - address);
        }
      }
      entry = last;
    } else if (const size_t bytes = list.bytes_to_map(entry)) {
      if (is_present[entry] && kind != kFirstPrivate) continue;
      layout.place(contents.parts[entry], layout.reserve(list.kinds[entry], bytes));
    }
  }
  return std::move(layout).finish();
}

size_t end_of_group(const MapList& list, size_t first) {
  if (is_struct(kind_of(list, first))) return std::min(list.count, first + 1 + list.sizes[first]);
  size_t end = first + 1;
  while (end < list.count && is_pointer(kind_of(list, end))) ++end;
  return end;
}

}  // namespace xfertrace::directives
