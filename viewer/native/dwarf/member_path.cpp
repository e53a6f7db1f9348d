#include "dwarf/member_path.h"

#include <algorithm>
#include <array>
#include <utility>

#include "dwarf/dies.h"

namespace xfertrace {
namespace {

constexpr int kDeepestType = 64;
constexpr uint64_t kPointerSize = 8;

// Fortran's allocatable, pointer and assumed-shape arrays are stored as descriptors, whose first
// word is the address of the data.
bool is_descriptor(Dwarf_Die type) { return dwarf_hasattr(&type, DW_AT_data_location) != 0; }

uint64_t size_of(Dwarf_Die type) {
  if (is_descriptor(type)) return kPointerSize;
  Dwarf_Word size = 0;
  return dwarf_aggregate_size(&type, &size) == 0 ? size : 0;
}

bool is_reference(int tag) {
  return tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
}

bool is_record(int tag) { return tag == DW_TAG_structure_type || tag == DW_TAG_class_type; }

// The members of a library's types are left out of a name: a programmer says `values`, and not
// `values._M_impl._M_start`.
bool is_library_type(Dwarf_Die record) {
  const std::string file = file_of(record);
  constexpr std::array kHeaders = {"/include/c++/", "/thrust/", "/cuda/std/",
                                   "/CL/",          "/Eigen/",  "/driver_types.h"};
  return std::any_of(kHeaders.begin(), kHeaders.end(),
                     [&file](const char* part) { return file.find(part) != std::string::npos; });
}

// These structs hold a pointer only to pass it to the copy call, so they do not name the array.
bool is_copy_parameters(Dwarf_Die record) {
  const std::string name = name_of(record);
  return name.starts_with("cudaMemcpy") || name.starts_with("CUDA_MEMCPY") ||
         name.starts_with("CUmemcpy");
}

// A place inside a variable, and the expression that reaches it.
class Walk {
 public:
  Walk(std::string name, Dwarf_Die type, uint64_t offset)
      : path_(std::move(name)), type_(type), offset_(offset) {}

  [[nodiscard]] const std::string& path() const { return path_; }

  // Moves to the innermost member that covers the offset, or to the first array on the way if
  // `stops_at_array`. Returns false if the offset is not at a place that can be named.
  bool descend(bool stops_at_array) {
    for (int depth = 0; depth < kDeepestType; ++depth) {
      const int tag = tag_of(type_);
      if (is_record(tag)) {
        if (!enter_member()) return false;
      } else if (tag == DW_TAG_array_type && !is_descriptor(type_)) {
        if (stops_at_array) return true;
        if (!enter_element()) return false;
      } else {
        return offset_ == 0;
      }
    }
    return false;
  }

  [[nodiscard]] bool is_at_descriptor() const { return is_descriptor(type_); }

  // An unsigned 64-bit integer counts, because that is what a CUdeviceptr is.
  [[nodiscard]] bool can_hold_pointer() const {
    const int tag = tag_of(type_);
    return tag == DW_TAG_pointer_type || is_reference(tag) || is_descriptor(type_) ||
           (number_of(type_, DW_AT_encoding) == DW_ATE_unsigned && size_of(type_) == kPointerSize);
  }

  bool follow(uint64_t hop) {
    const int tag = tag_of(type_);
    const std::optional<Dwarf_Die> target = type_of(type_);
    if ((tag != DW_TAG_pointer_type && !is_reference(tag)) || !target) return false;
    separator_ = is_reference(tag) ? "." : "->";
    type_ = *target;
    offset_ = hop;
    // The type describes only one object. An offset beyond that may be in another allocation.
    return hop < size_of(type_);
  }

 private:
  bool enter_member() {
    if (is_copy_parameters(type_)) return false;
    is_private_ = is_private_ || is_library_type(type_);
    for (const Dwarf_Die member : children_of(type_)) {
      const std::optional<Dwarf_Word> start = number_of(member, DW_AT_data_member_location);
      const std::optional<Dwarf_Die> type = type_of(member);
      // An empty base class has a size of 1, and shares its offset with the member after it.
      if (!start || !type || offset_ - *start >= size_of(*type)) continue;
      if (tag_of(member) == DW_TAG_inheritance && size_of(*type) == 1) continue;
      const std::string name = name_of(member);
      // gfortran wraps a polymorphic object in a record of its own.
      const bool is_shown =
          !name.empty() && !is_private_ && !name_of(type_).starts_with("__class_");
      if (is_shown) path_ += std::exchange(separator_, ".") + name;
      type_ = *type;
      offset_ -= *start;
      return true;
    }
    return false;
  }

  bool enter_element() {
    const std::optional<Dwarf_Die> element = type_of(type_);
    if (!element || size_of(*element) == 0) return false;
    type_ = *element;
    offset_ %= size_of(type_);
    return true;
  }

  std::string path_;
  Dwarf_Die type_;
  uint64_t offset_;
  const char* separator_ = ".";
  bool is_private_ = false;
};

}  // namespace

std::optional<std::string> member_path(Dwarf_Die variable, uint64_t offset,
                                       std::span<const uint64_t> hops, bool is_address) {
  const std::optional<Dwarf_Die> type = type_of(variable);
  if (!type || name_of(variable).empty()) return std::nullopt;
  // An array whose bounds are set at run time has no size in the DWARF, so only its start can
  // match.
  if (offset >= size_of(*type) && (offset != 0 || !is_address)) return std::nullopt;
  Walk walk(name_of(variable), *type, offset);
  if (is_address) {
    // A struct and its first member have the same address, so the name stops at the struct.
    if (is_record(tag_of(*type)) && offset == 0) return walk.path();
    return walk.descend(true) && !walk.is_at_descriptor() ? std::optional(walk.path())
                                                          : std::nullopt;
  }
  for (const uint64_t hop : hops) {
    if (!walk.descend(false) || !walk.follow(hop)) return std::nullopt;
  }
  return walk.descend(false) && walk.can_hold_pointer() ? std::optional(walk.path()) : std::nullopt;
}

}  // namespace xfertrace
