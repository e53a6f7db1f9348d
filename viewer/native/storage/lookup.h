#pragma once

#include <array>
#include <cstdint>

#include "storage/pages.h"

namespace xfertrace {

// A record of a series, such as a device's, at a place in it, such as a time.
struct Point {
  int64_t series, place;
  std::array<int64_t, 2> values;
};

// Points that are searched by place, more than memory holds. What is found is valid until the next
// search.
class Lookup {
 public:
  explicit Lookup(const Workspace& workspace) : points_(workspace) {}

  // In any order, but before the first search.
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
