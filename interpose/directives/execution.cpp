#include "directives/execution.h"

#include <algorithm>
#include <unordered_map>

#include "base/hash.h"
#include "base/safe_read.h"
#include "origin/pointer_search.h"
#include "record/live_names.h"

namespace xfertrace::directives {
namespace {

struct KnownDirective {
  uint32_t id = 0;
  bool is_searched = false;
};

struct KnownDirectives : std::unordered_map<uint64_t, KnownDirective> {};

uintptr_t host_address_of(const event::Copy& copy) {
  return copy.direction == Direction::HtoD ? copy.source.address : copy.target.address;
}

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

void Execution::reset(Construct construct) {
  construct_ = construct;
  directive_ = 0;
  on_device_.clear();
}

void Execution::begin(Construct construct, const GccList& list, std::vector<bool>& is_present) {
  reset(construct);
  llvm_list_.reset();
  gcc_list_ = list;
  gcc_layout_.begin(construct, list, is_present);
}

void Execution::begin(Construct construct, const LlvmList& list) {
  reset(construct);
  llvm_list_ = list;
}

uint32_t Execution::define() const {
  event::Directive record{static_cast<uint32_t>(next_id<event::Directive>()), construct_, stack_};
  for (const Item& item : contents_.items) record.item_traits.push_back(item.traits);
  if (llvm_list_) {
    llvm_list_->describe(contents_, record);
  } else {
    gcc_list_.describe(contents_, record);
  }
  emit_definition(record);
  return record.id;
}

void Execution::describe(const Origin& origin) {
  if (llvm_list_) {
    llvm_list_->read(contents_);
  } else {
    gcc_list_.read(contents_);
  }
  stack_ = origin.stack->id();
  // A compiler can merge the calls of two directives, which then have the same stack.
  uint64_t form = mix(mix(1, stack_), llvm_list_ ? llvm_list_->location() : 0);
  uint64_t arrays = 1;
  for (const Item& item : contents_.items) {
    form = mix(mix(form, item.traits), item.name);
    arrays = mix(arrays, item.base());
  }
  // A directive gets a separate record and a pointer search for each of the first few sets of
  // arrays that it runs with. All later sets share one record, without a search.
  const bool is_own =
      origin.stack->mark_searched(arrays) || origin.stack->is_marked_searched(arrays);
  KnownDirective& known = ThreadLocal<KnownDirectives>::get()[is_own ? mix(form, arrays) : form];
  if (known.id == 0) known.id = define();
  if (is_own && !known.is_searched && may_search(*origin.stack)) {
    known.is_searched = true;
    search_items(origin, known.id, contents_.items);
  }
  directive_ = known.id;
}

void Execution::note_allocation(uintptr_t address, size_t bytes) {
  if (llvm_list_) return;
  for (Part part : gcc_layout_.place(contents_, bytes)) {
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
Role Execution::find_pointer(const event::Copy& copy) {
  if (copy.direction != Direction::HtoD || copy.bytes != sizeof(void*)) return Role::NO_ROLE;
  uintptr_t pointer = 0;
  if (safe_read(copy.source.address, {&pointer, 1}).empty() || pointer == 0) return Role::NO_ROLE;
  for (uint64_t index = 0; index < contents_.items.size(); ++index) {
    const Item& item = contents_.items[index];
    const auto is_its_place = [&](const Part& part) {
      return part.item == index && part.role == Role::CONTENT && part.start - item.bias == pointer;
    };
    if (pointer == item.base() || std::ranges::any_of(on_device_, is_its_place)) {
      found_.assign(1, index);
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

Role Execution::role_with_gcc(const event::Copy& copy) {
  const Role on_host = find_on_host(host_address_of(copy), copy.bytes);
  if (on_host != Role::NO_ROLE || copy.direction != Direction::HtoD) return on_host;
  const Role role = find_on_device(copy.target.address, copy.bytes);
  // A pointer that is written into a struct is not the struct's content.
  const bool may_be_pointer = role == Role::NO_ROLE || role == Role::CONTENT;
  return may_be_pointer && find_pointer(copy) == Role::DESCRIPTOR ? Role::DESCRIPTOR : role;
}

// libomptarget allocates from a pool of its own, so only an item's upload shows where it went.
Role Execution::role_with_llvm(const LlvmList& list, const event::Copy& copy) {
  if (find_on_host(host_address_of(copy), copy.bytes) == Role::CONTENT) {
    const uint64_t item = found_.front();
    if (copy.source.address == contents_.items[item].address) {
      on_device_.push_back({copy.target.address, copy.bytes, item, Role::CONTENT});
    }
    return Role::CONTENT;
  }
  if (find_pointer(copy) == Role::DESCRIPTOR || list.is_runtimes_own(copy)) return Role::DESCRIPTOR;
  const std::optional<uint64_t> item = list.item_with_mapper_for(copy);
  if (item) found_.push_back(*item);
  return item ? Role::CONTENT : Role::NO_ROLE;
}

void Execution::attribute(event::Copy& copy) {
  found_.clear();
  Role role = llvm_list_ ? role_with_llvm(*llvm_list_, copy) : role_with_gcc(copy);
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
