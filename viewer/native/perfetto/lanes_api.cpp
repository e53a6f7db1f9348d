// Spreads the slices of each thread or stream over as many of Perfetto's tracks as they need.
//
// Perfetto pairs an end with the latest begin of its track, so slices that overlap without nesting
// need a track each. We call those an owner's lanes, and Perfetto draws them as one row. A slice
// goes on the first lane that is free or, if slices may nest, whose open slices all contain it.
#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <map>
#include <new>
#include <queue>
#include <utility>
#include <vector>

#include "perfetto/track_events.h"

extern "C" {

// Columns, with a row for each slice. Slices must come by their start, the longest first.
struct XftSliceTimes {
  // Together these three identify the owner. Slices nest, except on a stream, whose kind is 0.
  const int64_t *processes, *kinds, *owners;
  // A slice that never finished has INT64_MAX. It is left open, which Perfetto shows as such.
  const int64_t *starts, *finishes;
  // If a slice's wait is not 0, a second slice of that length begins with it. That slice's event
  // has `count` as its row, one past the last real row.
  const int64_t* waits;
  size_t count;
};

struct XftNewLane {
  int64_t process, kind, owner;
  bool is_first;
};

// Valid until the next call.
struct XftPlaced {
  const XftTrackEvent* events;
  size_t event_count;
  const XftNewLane* new_lanes;
  size_t new_lane_count;
};
}

namespace {

// A segment tree, which finds the first number that reaches a bound in logarithmic time. A program
// can have thousands of NVTX ranges open at once, so lanes cannot be tried one by one.
class MaximumTree {
 public:
  void set(size_t index, int64_t value) {
    if (index >= leaves()) grow();
    size_t node = leaves() + index;
    for (nodes_[node] = value; (node /= 2) > 0;) {
      nodes_[node] = std::max(nodes_[2 * node], nodes_[2 * node + 1]);
    }
  }

  // SIZE_MAX if there is none.
  [[nodiscard]] size_t first_at_least(int64_t bound) const {
    if (nodes_[1] < bound) return SIZE_MAX;
    size_t node = 1;
    while (node < leaves()) node = 2 * node + (nodes_[2 * node] < bound ? 1 : 0);
    return node - leaves();
  }

 private:
  [[nodiscard]] size_t leaves() const { return nodes_.size() / 2; }

  void grow() {
    const std::vector<int64_t> old = std::exchange(nodes_, std::vector(4 * leaves(), INT64_MIN));
    for (size_t index = 0; index < old.size() / 2; ++index) set(index, old[old.size() / 2 + index]);
  }

  std::vector<int64_t> nodes_{INT64_MIN, INT64_MIN};
};

struct Lane {
  int64_t number;
  // The finish times of the lane's open slices, outermost first.
  std::vector<int64_t> finishes;
};

struct Owner {
  std::vector<Lane> lanes;
  // For each lane, the latest finish that a new slice may have there.
  MaximumTree latest_finishes;
  // The finish and the lane of each open slice, earliest first.
  using OpenSlice = std::pair<int64_t, size_t>;
  std::priority_queue<OpenSlice, std::vector<OpenSlice>, std::greater<>> open;
};

class LanePlacer {
 public:
  // Places a batch of slices. If `slices` is null, it ends the slices that are still open instead.
  XftPlaced place(const XftSliceTimes* slices) {
    events_.clear();
    new_lanes_.clear();
    if (slices != nullptr) {
      for (size_t row = 0; row < slices->count; ++row) place_row(*slices, row);
    } else {
      for (auto& [key, owner] : owners_) end_until(owner, INT64_MAX - 1);
    }
    return {events_.data(), events_.size(), new_lanes_.data(), new_lanes_.size()};
  }

 private:
  using Key = std::array<int64_t, 3>;

  void place_row(const XftSliceTimes& slices, size_t row) {
    const Key key{slices.processes[row], slices.kinds[row], slices.owners[row]};
    const int64_t start = slices.starts[row];
    const int64_t finish = slices.finishes[row];
    begin(key, start, finish, row);
    if (slices.waits[row] == 0) return;
    int64_t waited_until = 0;
    if (__builtin_add_overflow(start, slices.waits[row], &waited_until)) waited_until = finish;
    begin(key, start, std::min(waited_until, finish), slices.count);
  }

  void begin(const Key& key, int64_t start, int64_t finish, size_t row) {
    Owner& owner = owners_[key];
    end_until(owner, start);
    const size_t index = std::min(owner.latest_finishes.first_at_least(finish), owner.lanes.size());
    if (index == owner.lanes.size()) {
      new_lanes_.push_back({key[0], key[1], key[2], index == 0});
      owner.lanes.push_back({lane_count_++});
    }
    owner.lanes[index].finishes.push_back(finish);
    owner.open.emplace(finish, index);
    const bool nests = key[1] != 0;
    owner.latest_finishes.set(index, nests ? finish : INT64_MIN);
    events_.push_back({owner.lanes[index].number, start, static_cast<int64_t>(row)});
  }

  void end_until(Owner& owner, int64_t time) {
    for (; !owner.open.empty() && owner.open.top().first <= time; owner.open.pop()) {
      const size_t index = owner.open.top().second;
      Lane& lane = owner.lanes[index];
      events_.push_back({lane.number, lane.finishes.back(), -1});
      lane.finishes.pop_back();
      owner.latest_finishes.set(index, lane.finishes.empty() ? INT64_MAX : lane.finishes.back());
    }
  }

  std::map<Key, Owner> owners_;
  int64_t lane_count_ = 0;
  std::vector<XftTrackEvent> events_;
  std::vector<XftNewLane> new_lanes_;
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* xft_lanes_open() { return new (std::nothrow) LanePlacer(); }

void xft_lanes_close(void* placer) { delete static_cast<LanePlacer*>(placer); }

// Returns false if there is not enough memory.
bool xft_lanes_place(void* placer, const XftSliceTimes* slices, XftPlaced* placed) {
  if (placer == nullptr) return false;
  try {
    *placed = static_cast<LanePlacer*>(placer)->place(slices);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}
}
#pragma GCC visibility pop
