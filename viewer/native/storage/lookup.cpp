#include "storage/lookup.h"

namespace xfertrace {

[[gnu::noinline]] void Lookup::search(int64_t series, int64_t place) {
  const uint64_t count = points_.count_up_to({series, place});
  if (count > 0) found_ = points_[count - 1];
  is_found_ = count > 0 && found_.series == series;
  const bool has_next = count < points_.size() && points_[count].series == series;
  series_ = series;
  from_ = is_found_ ? found_.place : INT64_MIN;
  until_ = has_next ? points_[count].place : INT64_MAX;
}

}  // namespace xfertrace
