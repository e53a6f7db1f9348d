// The labels of the Kokkos Views that are alive. labels.h is how the rest of the recorder reads
// them.
#pragma once

#include <cstdint>
#include <string_view>

namespace xfertrace {

// One allocation of Kokkos'. Its data may come after a header.
struct ViewMemory {
  uint64_t start;
  uint64_t bytes;
  // Memory before this address does not get the label.
  uint64_t data;
  // Whether that memory is certain to be a header.
  bool has_header = false;
  bool is_on_device = false;
};

void label_view(const ViewMemory& memory, std::string_view label);
void forget_view_labels(uint64_t address, uint64_t bytes);

// Returns the string id of the label at the address, or 0 if there is none.
uint32_t view_label_at(uint64_t address);

}  // namespace xfertrace
