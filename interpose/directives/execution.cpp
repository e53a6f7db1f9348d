#include "directives/execution.h"

#include <algorithm>
#include <unordered_map>

#include "base/hash.h"
#include "base/safe_read.h"
#include "origin/pointer_search.h"
#include "record/live_names.h"

namespace xfertrace::directives {
namespace {

constexpr uint64_t kUploads = 1;

struct KnownDirective {
  uint32_t id = 0;
  bool is_searched = false;
};

struct KnownDirectives : std::unordered_map<uint64_t, KnownDirective> {};

void search_items(const Origin& origin, uint32_t directive, const std::vector<Item>& items) {
  std::vector<event::PointerSearch> wanted;
  wanted.reserve(items.size());
  for (uint32_t index = 0; index < items.size(); ++index) {
    wanted.push_back({.value = items[index].base(),
                      .directive = directive,
                      .item = index,
                      .copied_bytes = items[index].bytes});
  }
  for (const event::PointerSearch& search : search_pointers(origin, std::move(wanted))) {
    emit_definition(search);
  }
}

}  // namespace

void Execution::begin(Construct construct, const MapList& list, std::vector<bool>& is_present) {
  construct_ = construct;
  list_ = list;
  is_present_.swap(is_present);
  directive_ = 0;
  next_entry_ = 0;
  on_device_.clear();
}

void Execution::describe(const Origin& origin) {
  read_contents(list_, contents_);
  stack_ = origin.stack->id();
  uint64_t form = mix(1, stack_);
  uint64_t arrays = 1;
  for (const Item& item : contents_.items) {
    form = mix(form, item.traits);
    arrays = mix(arrays, item.base());
  }
  // A directive gets a separate record and a pointer search for each of the first few sets of
  // arrays that it runs with. All later sets share one record, without a search.
  const bool is_own =
      origin.stack->mark_searched(arrays) || origin.stack->is_marked_searched(arrays);
  KnownDirective& known = ThreadLocal<KnownDirectives>::get()[is_own ? mix(form, arrays) : form];
  if (known.id == 0) {
    event::Directive record{static_cast<uint32_t>(next_id<event::Directive>()), construct_, stack_};
    for (const Item& item : contents_.items) record.item_traits.push_back(item.traits);
    emit_definition(record);
    known.id = record.id;
  }
  if (is_own && !known.is_searched && has_time_to_search()) {
    known.is_searched = true;
    search_items(origin, known.id, contents_.items);
  }
  directive_ = known.id;
}

Block Execution::next_block(size_t bytes) {
  const size_t table_bytes = list_.count * sizeof(void*);
  while (next_entry_ < list_.count) {
    const size_t first = next_entry_;
    next_entry_ = construct_ == Construct::ENTER_OR_EXIT ? end_of_group(list_, first) : list_.count;
    Block block = lay_out(list_, contents_, is_present_, first, next_entry_, 0);
    // From GCC 13 on, the table of a kernel's arguments is at the start of this block. Earlier
    // versions allocate it separately. Both layouts are tried.
    if (construct_ == Construct::COMPUTE && (block.parts.empty() || block.bytes != bytes)) {
      block = lay_out(list_, contents_, is_present_, first, next_entry_, table_bytes);
    }
    if (block.parts.empty()) continue;
    if (block.bytes == bytes) return block;
    // libgomp's allocation is not the predicted one, so later predictions cannot be trusted either.
    next_entry_ = list_.count;
  }
  if (construct_ != Construct::COMPUTE || bytes != table_bytes) return {};
  return {bytes, {{0, bytes, 0, Role::ARGUMENTS}}};
}

void Execution::note_allocation(uintptr_t address, size_t bytes) {
  for (Part part : next_block(bytes).parts) {
    part.start += address;
    on_device_.push_back(part);
  }
}

// Parts can nest, as a struct contains its members' descriptors, so the smallest part that contains
// the copy is chosen.
Role Execution::find_on_host(uintptr_t address, size_t bytes) {
  const Part* best = nullptr;
  for (const Part& part : contents_.parts) {
    const bool holds = address >= part.start && address + bytes <= part.start + part.bytes;
    if (holds && part.role != Role::NO_ROLE && (best == nullptr || part.bytes < best->bytes)) {
      best = &part;
    }
  }
  if (best == nullptr) return Role::NO_ROLE;
  found_.push_back(best->item);
  return best->role;
}

Role Execution::find_on_device(uintptr_t address, size_t bytes) {
  for (const Role role : {Role::CONTENT, Role::DESCRIPTOR, Role::ARGUMENTS}) {
    for (const Part& part : on_device_) {
      const bool overlaps = part.start < address + bytes && address < part.start + part.bytes;
      if (!overlaps || part.role != role) continue;
      if (role == Role::ARGUMENTS) return role;
      // Skip a Fortran optional argument that is absent.
      if (contents_.items[part.item].address == 0) continue;
      // One upload from the staging buffer also covers the small arrays that lie between those that
      // are really uploaded. Skip those.
      if (role == Role::CONTENT && (contents_.items[part.item].traits & kUploads) == 0) continue;
      if (std::ranges::count(found_, part.item) == 0) found_.push_back(part.item);
    }
    if (!found_.empty()) return role;
  }
  return Role::NO_ROLE;
}

// Finds the array that a pointer-sized upload points to. Attaching an array writes its device
// address into its parent, and detaching it writes the host address back.
Role Execution::find_pointer(uintptr_t staged) {
  uintptr_t pointer = 0;
  if (safe_read(staged, {&pointer, 1}).empty() || pointer == 0) return Role::NO_ROLE;
  for (uint64_t index = 0; index < contents_.items.size(); ++index) {
    const Item& item = contents_.items[index];
    const auto is_its_place = [&](const Part& part) {
      return part.item == index && part.role == Role::CONTENT && part.start - item.bias == pointer;
    };
    if (pointer == item.base() || std::ranges::any_of(on_device_, is_its_place)) {
      found_.push_back(index);
      return Role::DESCRIPTOR;
    }
  }
  return Role::NO_ROLE;
}

// Whether this execution allocated device memory for any of the items. A launch uploads a pointer
// for each Fortran dummy array, even one that was on the device already, and such a pointer counts
// only as a kernel argument.
bool Execution::maps_any(const std::vector<uint64_t>& items) const {
  return std::ranges::any_of(on_device_, [&items](const Part& part) {
    return part.role == Role::CONTENT && std::ranges::count(items, part.item) != 0;
  });
}

void Execution::attribute(event::Copy& copy) {
  const bool is_upload = copy.direction == Direction::HtoD;
  found_.clear();
  Role role = find_on_host(is_upload ? copy.source.address : copy.target.address, copy.bytes);
  if (role == Role::NO_ROLE && is_upload) {
    role = find_on_device(copy.target.address, copy.bytes);
    // A pointer that is written into a struct is not the struct's content.
    if (copy.bytes == sizeof(void*) && (role == Role::NO_ROLE || role == Role::CONTENT)) {
      std::vector<uint64_t> overlapped = std::exchange(found_, {});
      if (find_pointer(copy.source.address) == Role::DESCRIPTOR) {
        role = Role::DESCRIPTOR;
      } else {
        found_ = std::move(overlapped);
      }
    }
  }
  if (role == Role::DESCRIPTOR && construct_ == Construct::COMPUTE && !maps_any(found_)) {
    role = Role::ARGUMENTS;
    found_.clear();
  }
  copy.directive = directive_;
  copy.node_stack = stack_;
  copy.role = role;
  copy.items = found_;
}

}  // namespace xfertrace::directives
