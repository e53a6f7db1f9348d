#include "record/ranges.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "record/guarded.h"
#include "record/limits.h"
#include "record/recent_names.h"
#include "record/settings.h"
#include "record/window.h"
#include "record/window_control.h"
#include "record/writer.h"

namespace xfertrace {
namespace {

struct RangeNames : RecentNames {};

// A range's name, which is written to the trace only when a record first refers to it.
class RangeName {
 public:
  explicit RangeName(std::string_view text) : text_(text) {}

  uint32_t id() {
    if (id_ == 0) id_ = ProcessLocal<RangeNames>::get().id_of(text_, emit<event::String>);
    return id_;
  }

 private:
  std::string text_;
  uint32_t id_ = 0;
};

// Keeps the window open for as long as it exists, if XFERTRACE_CAPTURE chooses that name.
class WindowHold {
 public:
  explicit WindowHold(std::string_view name)
      : is_held_(settings().capture == Capture::kRange && name == settings().capture_range) {
    if (is_held_) enter_chosen_range();
  }
  WindowHold(WindowHold&& other) noexcept : is_held_(std::exchange(other.is_held_, false)) {}
  WindowHold& operator=(WindowHold&& other) noexcept {
    std::swap(is_held_, other.is_held_);
    return *this;
  }
  ~WindowHold() {
    try {
      if (is_held_) leave_chosen_range();
    } catch (const std::bad_alloc&) {
      give_up_for_lack_of_memory();
    }
  }

 private:
  bool is_held_;
};

// A range that has begun. The members' order makes it lie within the window that it opens.
struct BegunRange {
  explicit BegunRange(std::string_view text) : hold(text), name(text) {}

  // A range that lay wholly between two windows is not recorded.
  void end(uint32_t thread) {
    if (began_in_window || end_of_last_gap >= start) {
      emit(event::Range{name.id(), thread, start, now() - start});
    }
  }

  WindowHold hold;
  RangeName name;
  uint64_t start = now();
  bool began_in_window = is_window_open();
};

struct OpenRange : BegunRange {
  const void* domain;
};

struct OpenRanges {
  std::deque<OpenRange> ranges;
};

// ThreadLocal may give this thread the ranges that an ended thread left open, so a thread's first
// push clears them.
thread_local bool has_pushed = false;

std::deque<OpenRange>& open_ranges() { return ThreadLocal<OpenRanges>::get().ranges; }

struct StartedRange : BegunRange {
  // The thread that started the range, or 0 if the process had no trace yet.
  uint32_t thread;
};

struct StartedRanges {
  std::mutex mutex;
  std::map<uint64_t, StartedRange> by_id;
  // Incremented by each change, so that a call takes the lock only when something has changed.
  std::atomic<uint64_t> changes{0};
};

// Ranges are recorded only once there is a trace, so that a process that uses NVTX but no GPU gets
// no trace file.
bool has_trace() { return ProcessLocal<TraceFile>::find() != nullptr; }

uint32_t newest_started_range(StartedRanges& started) {
  struct Newest {
    uint64_t changes = 0;
    uint32_t name = 0;
  };
  Newest& newest = ThreadLocal<Newest>::get();
  if (newest.changes != started.changes) {
    const std::lock_guard lock(started.mutex);
    const bool is_open = !started.by_id.empty();
    newest = {started.changes, is_open ? started.by_id.rbegin()->second.name.id() : 0};
  }
  return newest.name;
}

// Drops the oldest range when too many are open, as in a program that never ends its ranges. The
// newest are kept, because later copies are attributed to them.
void make_room_in(auto& ranges) {
  if (ranges.size() < kMostOpenRanges) return;
  ranges.erase(ranges.begin());
  reach_limit(pb::Loss::Kind::TOO_MANY_OPEN_RANGES);
}

}  // namespace

void push_range(const void* domain, std::string_view name) {
  if (!std::exchange(has_pushed, true)) open_ranges().clear();
  make_room_in(open_ranges());
  open_ranges().push_back({BegunRange(name), domain});
}

void pop_range(const void* domain) {
  if (!has_pushed) return;
  std::deque<OpenRange>& ranges = open_ranges();
  const auto last = std::find_if(ranges.rbegin(), ranges.rend(), [domain](const OpenRange& range) {
    return range.domain == domain;
  });
  if (last == ranges.rend()) return;
  if (has_trace()) last->end(thread_id());
  ranges.erase(std::next(last).base());
}

uint64_t start_range(std::string_view name) {
  StartedRange range{BegunRange(name), has_trace() ? thread_id() : 0};
  StartedRanges& started = ProcessLocal<StartedRanges>::get();
  const std::lock_guard lock(started.mutex);
  make_room_in(started.by_id);
  return started.by_id.emplace(++started.changes, std::move(range)).first->first;
}

void end_range(uint64_t id) {
  StartedRanges& started = ProcessLocal<StartedRanges>::get();
  std::unique_lock lock(started.mutex);
  auto ended = started.by_id.extract(id);
  ++started.changes;
  lock.unlock();
  if (ended && has_trace()) ended.mapped().end(ended.mapped().thread);
}

uint32_t current_range() {
  if (has_pushed && !open_ranges().empty()) return open_ranges().back().name.id();
  StartedRanges* started = ProcessLocal<StartedRanges>::find();
  return started != nullptr ? newest_started_range(*started) : 0;
}

}  // namespace xfertrace
