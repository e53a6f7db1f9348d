#include "directives/gcc_list.h"

#include <algorithm>

#include "base/safe_read.h"

namespace xfertrace::directives {
namespace {

constexpr size_t kPointerBytes = sizeof(void*);
constexpr unsigned kMotion = kUploads | kDownloads;

bool is_implicit(uint16_t kind) {
  return (kind & 0xFFU & ~(GccList::kForced | kMotion)) == GccList::kImplicit;
}

// Without a motion, the same bits make other kinds.
bool is_always(uint8_t kind) {
  const unsigned flags = kind & ~kMotion;
  return (kind & kMotion) != 0 && (flags == GccList::kAlways || flags == GccList::kAlwaysIfPresent);
}

// Whether the kind is that of a clause which allocates or copies its variable.
bool is_plain(uint8_t kind) { return (kind & ~GccList::kForced) <= kMotion || is_always(kind); }

bool is_attachment(uint8_t kind) {
  using enum GccList::Kind;
  return kind == kAttach || kind == kDetach || kind == kAttachToEmpty || kind == kForcedDetach;
}

// Whether libgomp makes a copy of the pointer on the device. It only writes to the others.
bool is_mapped_pointer(uint8_t kind) {
  return kind == GccList::kPointer || kind == GccList::kPointerToEmpty;
}

// These entries hold a value or a pointer for the region's code, and no array of their own.
bool is_only_passed(uint8_t kind) {
  return kind == GccList::kByValue || kind == GccList::kUseDevicePointer;
}

uint64_t traits_of(const GccList& list, size_t entry) {
  const uint8_t kind = list.kind(entry);
  const uint64_t size = trait_of_size(list.sizes[entry]);
  if (kind == GccList::kFirstPrivate) return size | kUploads | kIsImplicit;
  const uint64_t motion = is_plain(kind) ? kind & kMotion : 0;
  return size | motion | (is_implicit(list.kinds[entry]) ? kIsImplicit : 0);
}

// GCC may list a struct's member only as the place of a pointer that another entry sets. This
// returns that other entry, or `member` itself if there is none.
size_t pointer_entry_for(const GccList& list, size_t member) {
  const bool is_copied = (traits_of(list, member) & kMotion) != 0;
  for (size_t entry = 0; entry < list.count; ++entry) {
    if (list.addresses[entry] != list.addresses[member]) continue;
    // GCC 12 lists the descriptor of a component that OpenMP maps as a member to be copied.
    const uint8_t kind = list.kind(entry);
    if (kind == GccList::kAlwaysPointer || (is_attachment(kind) && !is_copied)) return entry;
  }
  return member;
}

// An attachment need not follow its array's entry, and may be a clause of its own. So the array is
// found by reading the pointer, and is added as a new item if it is not in the list.
void add_attachment(const GccList& list, size_t entry, Contents& contents) {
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
  if (entry > 0 && list.kind(entry - 1) == GccList::kDescriptor) {
    contents.parts[entry - 1] = {list.addresses[entry - 1], list.sizes[entry - 1], item,
                                 Role::DESCRIPTOR};
  }
}

void add_entry(const GccList& list, size_t entry, Contents& contents) {
  const uint8_t kind = list.kind(entry);
  const uintptr_t address = list.addresses[entry];
  const size_t size = list.sizes[entry];
  const bool is_pointer = list.is_pointer(entry);
  std::vector<Item>& items = contents.items;
  if (is_only_passed(kind)) return;
  if (is_attachment(kind)) return add_attachment(list, entry, contents);
  if (kind != GccList::kDescriptor && !is_pointer) {
    contents.parts[entry] = {address, size, items.size(), Role::CONTENT};
    items.push_back({address, size, 0, traits_of(list, entry)});
  } else if (!items.empty()) {
    contents.parts[entry] = {address, is_pointer ? kPointerBytes : size, items.size() - 1,
                             Role::DESCRIPTOR};
    if (is_pointer && items.back().bias == 0) items.back().bias = size;
  }
}

bool is_inside_descriptor(const GccList& list, size_t entry) {
  size_t before = entry;
  while (before > 0 && is_mapped_pointer(list.kind(before))) --before;
  return before != entry && list.kind(before) == GccList::kDescriptor &&
         list.addresses[entry] - list.addresses[before] < list.sizes[before];
}

// Marks the items that lie in a struct's member, or that are reached through a pointer there.
void mark_items_in(const Part& member, const Contents& contents, std::vector<bool>& is_marked) {
  for (const Part& part : contents.parts) {
    const bool is_inside = part.start == member.start || part.start - member.start < member.bytes;
    if (is_inside && part.role != Role::NO_ROLE) is_marked[part.item] = true;
  }
}

}  // namespace

uint8_t GccList::kind(size_t entry) const {
  return kinds[entry] & 0xFFU & ~(is_implicit(kinds[entry]) ? unsigned{kImplicit} : 0U);
}

bool GccList::is_struct(size_t entry) const {
  return kind(entry) == kStruct || kind(entry) == kUnorderedStruct;
}

bool GccList::is_pointer(size_t entry) const {
  const uint8_t own = kind(entry);
  return is_mapped_pointer(own) || own == kAlwaysPointer || is_attachment(own);
}

size_t GccList::bytes_to_map(size_t entry) const {
  const uint8_t own = kind(entry);
  if (addresses[entry] == 0) return 0;
  if (is_mapped_pointer(own)) return is_inside_descriptor(*this, entry) ? 0 : kPointerBytes;
  return is_plain(own) || own == kDescriptor || own == kFirstPrivate ? sizes[entry] : 0;
}

bool GccList::always_downloads() const {
  for (size_t entry = 0; entry < count; ++entry) {
    if (is_always(kind(entry)) && (kind(entry) & kDownloads) != 0) return true;
  }
  return false;
}

void GccList::read(Contents& contents) const {
  contents.items.clear();
  contents.parts.assign(count, {});
  std::vector<size_t> placeholders;
  for (size_t entry = 0, members_end = 0; entry < count; ++entry) {
    if (is_struct(entry)) {
      members_end = entry + 1 + sizes[entry];
    } else if (entry < members_end && pointer_entry_for(*this, entry) != entry) {
      placeholders.push_back(entry);
    } else {
      add_entry(*this, entry, contents);
    }
  }
  for (const size_t entry : placeholders) {
    contents.parts[entry] = contents.parts[pointer_entry_for(*this, entry)];
    contents.parts[entry].bytes = sizes[entry];
  }
}

void GccList::describe(const Contents& contents, event::Directive& record) const {
  record.is_openmp = is_openmp;
  std::vector<bool> is_sorted(contents.items.size());
  for (size_t entry = 0; entry < count; ++entry) {
    const size_t members_end = is_struct(entry) ? std::min(count, entry + 1 + sizes[entry]) : 0;
    for (size_t member = entry + 1; member < members_end; ++member) {
      mark_items_in(contents.parts[member], contents, is_sorted);
    }
  }
  for (size_t item = 0; item < is_sorted.size(); ++item) {
    if (!is_sorted[item]) record.unsorted_items.push_back(item);
  }
}

}  // namespace xfertrace::directives
