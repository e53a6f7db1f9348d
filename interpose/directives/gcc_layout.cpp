#include "directives/gcc_layout.h"

#include <algorithm>
#include <utility>

namespace xfertrace::directives {
namespace {

// A device allocation, as libgomp's gomp_map_vars fills it.
class Block {
 public:
  explicit Block(size_t table_bytes) : size_(table_bytes) {
    if (table_bytes == 0) return;
    alignment_ = 4 * sizeof(void*);
    parts_.push_back({0, table_bytes, 0, Role::ARGUMENTS});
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
    parts_.push_back(part);
  }

  [[nodiscard]] bool is_empty() const { return parts_.empty(); }
  [[nodiscard]] bool takes(size_t bytes) const {
    return !is_empty() && bytes == size_ + alignment_ - 1;
  }
  std::vector<Part> parts() && { return std::move(parts_); }

 private:
  std::vector<Part> parts_;
  size_t size_;
  size_t alignment_ = sizeof(void*);
};

// Lays out those entries in [first, end) that are not present, after a table of `table_bytes`.
Block lay_out(const GccList& list, const Contents& contents, const std::vector<bool>& is_present,
              size_t first, size_t end, size_t table_bytes) {
  Block block(table_bytes);
  for (size_t entry = first; entry < end; ++entry) {
    const uintptr_t address = list.addresses[entry];
    if (list.is_struct(entry) && list.sizes[entry] - 1 < end - entry - 1) {
      const size_t last = entry + list.sizes[entry];
      if (!is_present[entry + 1]) {
        const size_t struct_bytes = list.addresses[last] + list.sizes[last] - address;
        const size_t offset =
            block.reserve(list.kinds[entry], struct_bytes, list.addresses[entry + 1] - address);
        for (size_t member = entry + 1; member <= last; ++member) {
          block.place(contents.parts[member], offset + list.addresses[member] - address);
        }
      }
      entry = last;
    } else if (const size_t bytes = list.bytes_to_map(entry)) {
      if (is_present[entry] && list.kind(entry) != GccList::kFirstPrivate) continue;
      block.place(contents.parts[entry], block.reserve(list.kinds[entry], bytes));
    }
  }
  return block;
}

}  // namespace

void GccLayout::begin(Construct construct, const GccList& list, std::vector<bool>& is_present) {
  construct_ = construct;
  list_ = list;
  is_present_.swap(is_present);
  next_entry_ = 0;
}

// `enter data` makes one allocation for each group of entries, such as a descriptor and its
// pointers. Other directives make one for all.
size_t GccLayout::end_of_group(size_t first) const {
  if (construct_ != Construct::ENTER_OR_EXIT) return list_.count;
  if (list_.is_struct(first)) return std::min(list_.count, first + 1 + list_.sizes[first]);
  size_t end = first + 1;
  if (list_.is_openmp && list_.kind(first) != GccList::kDescriptor) return end;
  while (end < list_.count && list_.is_pointer(end)) ++end;
  return end;
}

std::vector<Part> GccLayout::place(const Contents& contents, size_t bytes) {
  const bool is_launch = construct_ == Construct::COMPUTE;
  const size_t table_bytes = is_launch ? list_.count * sizeof(void*) : 0;
  while (next_entry_ < list_.count) {
    const size_t first = std::exchange(next_entry_, end_of_group(next_entry_));
    const auto predict = [&](size_t table) {
      return lay_out(list_, contents, is_present_, first, next_entry_, table);
    };
    // The table of a kernel's arguments is at the start of its block, except that before GCC 13,
    // OpenACC allocates it separately.
    Block block = predict(table_bytes);
    if (is_launch && !list_.is_openmp) {
      if (Block without_table = predict(0); without_table.takes(bytes)) block = without_table;
    }
    // An implicit map counts as present if any part of it is, which libgomp cannot be asked. The
    // size shows whether that was so for all that seemed absent.
    if (is_launch && list_.is_openmp && !block.takes(bytes)) {
      for (size_t entry = 0; entry < list_.count; ++entry) {
        const Part& part = contents.parts[entry];
        if (part.role == Role::CONTENT && (contents.items[part.item].traits & kIsImplicit) != 0) {
          is_present_[entry] = true;
        }
      }
      block = predict(table_bytes);
    }
    if (block.takes(bytes)) return std::move(block).parts();
    // libgomp's allocation is not the predicted one, so later predictions cannot be trusted either.
    if (!block.is_empty()) next_entry_ = list_.count;
  }
  if (!is_launch || list_.is_openmp || bytes != table_bytes) return {};
  return {{0, bytes, 0, Role::ARGUMENTS}};
}

}  // namespace xfertrace::directives
