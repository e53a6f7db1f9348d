#include "record/ranges.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "record/names.h"
#include "record/writer.h"

namespace xfertrace {
namespace {

struct OpenRange {
  const void* domain;
  std::string name;
  uint64_t start;
};

struct OpenRanges {
  std::vector<OpenRange> ranges;
};

// ThreadLocal may hand over what an ended thread left open, so each thread starts by clearing it.
thread_local bool has_pushed = false;

std::vector<OpenRange>& open_ranges() { return ThreadLocal<OpenRanges>::get().ranges; }

}  // namespace

void push_range(const void* domain, std::string_view name) {
  if (!std::exchange(has_pushed, true)) open_ranges().clear();
  open_ranges().push_back({domain, std::string(name), now()});
}

void pop_range(const void* domain) {
  if (!has_pushed) return;
  std::vector<OpenRange>& ranges = open_ranges();
  const auto last = std::find_if(ranges.rbegin(), ranges.rend(), [domain](const OpenRange& range) {
    return range.domain == domain;
  });
  if (last == ranges.rend()) return;
  // Ranges alone make no file.
  if (ProcessLocal<TraceFile>::find() != nullptr) {
    emit(event::Range{intern(last->name).id, thread_id(), last->start, now() - last->start});
  }
  ranges.erase(std::next(last).base());
}

uint32_t current_range() {
  return has_pushed && !open_ranges().empty() ? intern(open_ranges().back().name).id : 0;
}

}  // namespace xfertrace
