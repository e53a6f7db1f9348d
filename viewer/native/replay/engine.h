// Something that does one piece of work at a time. Work is placed in the order of its calls, but a
// piece that is ready early can use an idle stretch before others that were placed first.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace xfertrace::replay {

class Engine {
 public:
  struct Turn {
    int64_t start, finish;
    // Whatever the caller knows the work by.
    int64_t owner;
  };

  // The turn at whose end work that is ready could begin, or null if it can at once.
  [[nodiscard]] const Turn* turn_before(int64_t ready, int64_t duration) const {
    if (turns_.empty() || ready >= turns_.back().finish) return nullptr;
    const Turn* before = nullptr;
    for (const Turn& turn : turns_) {
      if (turn.finish <= ready) continue;
      if (turn.start >= ready + duration) break;
      before = &turn;
      ready = turn.finish;
    }
    return before;
  }

  void add(const Turn& turn) {
    if (turns_.size() == 2 * kRemembered)
      turns_.erase(turns_.begin(), turns_.begin() + kRemembered);
    if (turns_.empty() || turn.finish >= turns_.back().finish) return turns_.push_back(turn);
    turns_.insert(std::ranges::upper_bound(turns_, turn.finish, {}, &Turn::finish), turn);
  }

 private:
  // Older turns are forgotten. That matters only to work that overtakes as many others.
  static constexpr std::ptrdiff_t kRemembered = 64;

  // In the order of their ends.
  std::vector<Turn> turns_;
};

}  // namespace xfertrace::replay
