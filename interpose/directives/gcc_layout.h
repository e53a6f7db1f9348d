#pragma once

#include <vector>

#include "directives/gcc_list.h"

namespace xfertrace::directives {

// Predicts where libgomp puts a directive's variables on the device. libgomp packs small variables
// into a staging buffer and uploads that, so the host address of a copy may not identify a
// variable, while its device address does.
class GccLayout {
 public:
  // Takes the content of `is_present`, which says for each entry whether it is on the device
  // already. The arrays that `list` points to must stay valid for place().
  void begin(Construct construct, const GccList& list, std::vector<bool>& is_present);

  // Call this at the end of a data region, when the arrays of its list no longer exist.
  void end() { next_entry_ = list_.count; }

  // Returns the parts of libgomp's next allocation, counted from its start. The result is empty if
  // no allocation of that size was predicted.
  std::vector<Part> place(const Contents& contents, size_t bytes);

 private:
  [[nodiscard]] size_t end_of_group(size_t first) const;

  Construct construct_{};
  GccList list_;
  std::vector<bool> is_present_;
  size_t next_entry_ = 0;
};

}  // namespace xfertrace::directives
