#pragma once

#include <array>
#include <cstdint>

#include "storage/pages.h"

namespace xfertrace {

// A value at some place in a series. For example, the series can be a device and the place a time.
struct Point {
  int64_t series, place;
  std::array<int64_t, 2> values;
};

// A sorted index of more points than memory holds. A point that is found is valid until the next
// search.
class Lookup {
 public:
  explicit Lookup(const Workspace& workspace) : points_(workspace) {}

  // Points may be added in any order, but only before the first search.
  void add(const Point& point) { points_.add(point); }

  // The series' last point at or before the place, or null.
  const Point* latest(int64_t series, int64_t place) {
    if (series != series_ || place < from_ || place >= until_) search(series, place);
    return is_found_ ? &found_ : nullptr;
  }

  const Point* exactly(int64_t series, int64_t place) {
    const Point* const found = latest(series, place);
    return found != nullptr && found->place == place ? found : nullptr;
  }

 private:
  void search(int64_t series, int64_t place);

  Pages<Point, 2> points_;
  // The last answer, and the places of one series for which it holds.
  bool is_found_ = false;
  Point found_{};
  int64_t series_ = 0, from_ = 0, until_ = 0;
};

}  // namespace xfertrace
