#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>

namespace xfertrace::tables {

// The spans in which a process recorded its calls.
class Windows {
 public:
  // The finish of a window that was never closed.
  static constexpr int64_t kOpen = INT64_MAX;

  void arm() { are_used_ = true; }

  // The two records of one window can come in either order.
  void add(int64_t start, int64_t finish) {
    are_used_ = true;
    int64_t& known = finishes_.try_emplace(start, kOpen).first->second;
    if (finish != 0) known = std::max(start, finish);
  }

  // A window whose closing record was lost ends where the next begins.
  void end_of_file() {
    for (auto own = finishes_.begin(); own != finishes_.end(); ++own) {
      if (const auto next = std::next(own); next != finishes_.end()) {
        own->second = std::min(own->second, next->first);
      }
    }
    std::erase_if(finishes_, [](const auto& window) { return window.first == window.second; });
  }

  // If not, the process recorded throughout.
  [[nodiscard]] bool are_used() const { return are_used_; }

  [[nodiscard]] bool are_all_closed() const {
    return are_used_ && (finishes_.empty() || finishes_.rbegin()->second != kOpen);
  }

  // Whether the process was recording at that time.
  [[nodiscard]] bool contain(int64_t time) const {
    if (!are_used_) return true;
    const auto next = finishes_.upper_bound(time);
    return next != finishes_.begin() && time < std::prev(next)->second;
  }

  // The start of the last window at or before that time, or 0. If two times differ in it, calls may
  // have gone unrecorded between them.
  [[nodiscard]] int64_t start_before(int64_t time) const {
    const auto next = finishes_.upper_bound(time);
    return next == finishes_.begin() ? 0 : std::prev(next)->first;
  }

  // Each window's finish, by its start.
  [[nodiscard]] const std::map<int64_t, int64_t>& all() const { return finishes_; }

 private:
  std::map<int64_t, int64_t> finishes_;
  bool are_used_ = false;
};

}  // namespace xfertrace::tables
