#include "python/known_paths.h"

#include <algorithm>
#include <bit>

#include "record/writer.h"

namespace xfertrace::python {
namespace {

// docs/limits.md states these. A visit takes about 100 ns. Each 64 KiB that are copied allow one
// more, so that loading a large model pays for naming its parameters.
constexpr uint64_t kVisitsOfPlace = 2'000'000;
constexpr uint64_t kVisitsOfProcess = 16'000'000;
constexpr uint64_t kBytesForVisit = 64 << 10;
constexpr size_t kMostEntries = 2048;
constexpr size_t kMostReferences = 200'000;
constexpr uint64_t kMissesInFull = 8;
constexpr uint64_t kMostSecondSearches = 8;

// Besides the predicted ones, the newest few entries are tried.
constexpr size_t kEntriesTried = 16;

bool is_search_due(uint64_t misses) {
  return misses <= kMissesInFull || std::has_single_bit(misses);
}

// Forgets each shape, layout and type that is not the same any more. Returns whether there was one.
bool forget_what_varies(std::vector<event::PythonArray>& known,
                        const std::vector<event::PythonArray>& current) {
  bool has_changed = false;
  for (size_t at = 0; at < known.size(); ++at) {
    event::PythonArray& array = known[at];
    if (array.has_shape && array.shape != current[at].shape) {
      array.has_shape = false;
      array.shape.clear();
      has_changed = true;
    }
    if (array.segments != 0 && array.segments != current[at].segments) {
      array.segments = 0;
      has_changed = true;
    }
    if (!array.dtype.empty() && array.dtype != current[at].dtype) {
      array.dtype.clear();
      has_changed = true;
    }
  }
  return has_changed;
}

uint64_t address_in(const Paths& paths, const Subject& subject) {
  return paths.arrays.front().is_on_device ? subject.device : subject.host;
}

}  // namespace

bool KnownPaths::admits(uint64_t bytes, Searches& process) {
  copied_bytes_ += bytes;
  process.copied_bytes += bytes;
  if (!entries_.empty() || is_search_due(misses_ + 1)) return true;
  ++misses_;
  return false;
}

bool KnownPaths::may_search(const Searches& process) const {
  return visits_ < kVisitsOfPlace + (copied_bytes_ / kBytesForVisit) &&
         process.visits < kVisitsOfProcess + (process.copied_bytes / kBytesForVisit) &&
         entries_.size() < kMostEntries && process.references < kMostReferences;
}

// A weight stays at its address, and the members of a batch come in the same order each time.
std::vector<size_t> KnownPaths::likely_entries(uint64_t address) const {
  std::vector<size_t> likely;
  const auto add = [&likely](size_t entry) {
    if (entry != kNone && std::ranges::count(likely, entry) == 0) likely.push_back(entry);
  };
  if (const auto same = by_address_.find(address); same != by_address_.end()) add(same->second);
  if (last_ != kNone) add(entries_[last_].next);
  // When a loop begins again, its first entry has no predecessor yet.
  if (!entries_.empty()) add(0);
  for (size_t age = 1; age <= std::min(kEntriesTried, entries_.size()); ++age) {
    add(entries_.size() - age);
  }
  return likely;
}

size_t KnownPaths::find_entry(const Subject& subject, bool is_late) {
  const uint64_t address = by_address_.contains(subject.host) ? subject.host : subject.device;
  size_t found = kNone;
  std::vector<event::PythonArray> arrays;
  std::vector<event::PythonArray> tried;
  // A loop's variable alone fits every copy of the loop, so an entry that says more is preferred.
  for (const size_t index : likely_entries(address)) {
    const Paths& paths = entries_[index].paths;
    const bool is_bare = paths.are_only_variables();
    if (entries_[index].is_late != is_late || (is_bare && found != kNone)) continue;
    if (!follow_all(paths, subject, tried)) continue;
    found = index;
    arrays.swap(tried);
    if (!is_bare) break;
  }
  if (found == kNone) return kNone;
  Entry& entry = entries_[found];
  // If that variable now has an array of another shape, this one may have a better path.
  const event::PythonArray& known = entry.paths.arrays.front();
  if (entry.paths.are_only_variables() && known.has_shape && known.shape != arrays.front().shape &&
      second_searches_++ < kMostSecondSearches) {
    return kNone;
  }
  if (forget_what_varies(entry.paths.arrays, arrays)) entry.id = 0;
  return found;
}

size_t KnownPaths::add_entry(const Subject& subject, bool is_late, Searches& process) {
  Paths paths;
  if (may_search(process)) {
    const uint64_t start = now();
    uint64_t visits = 0;
    paths = search(subject, process.graph, visits);
    visits_ += visits;
    process.visits += visits;
    emit_stall(pb::Stall::Reason::INSPECTION, start);
  } else {
    note_skipped_search();
    // A path that differs for each copy, as through a long list of batches, is what uses up the
    // searches. The other paths of those copies still hold.
    if (entries_.size() >= 2 * kMostEntries || process.references >= 2 * kMostReferences) {
      return kNone;
    }
    for (const size_t index : likely_entries(0)) {
      Paths some = follow_some(entries_[index].paths, subject);
      if (some.references.size() > paths.references.size()) paths = std::move(some);
    }
    std::vector<event::PythonArray> arrays;
    if (follow_all(paths, subject, arrays)) paths.arrays = std::move(arrays);
  }
  if (paths.arrays.empty()) return kNone;
  process.references += paths.references.size();
  const bool is_outside_packages = paths.start_outside_packages(subject.frames);
  entries_.push_back({std::move(paths), is_late, is_outside_packages});
  return entries_.size() - 1;
}

KnownPaths::Result KnownPaths::inspect(const Subject& subject, bool is_late, Searches& process) {
  size_t index = find_entry(subject, is_late);
  if (index == kNone) {
    if (!is_search_due(++misses_)) return {};
    const bool is_searched = may_search(process);
    index = add_entry(subject, is_late, process);
    if (index == kNone && is_searched && nothing_ == 0) {
      nothing_ = define_inspection({}, stack_, false);
    }
    if (index == kNone) return {is_searched ? nothing_ : 0};
    misses_ = 0;
  }
  if (last_ != kNone) entries_[last_].next = index;
  last_ = index;
  Entry& entry = entries_[index];
  if (const uint64_t address = address_in(entry.paths, subject); address != entry.address) {
    by_address_.erase(std::exchange(entry.address, address));
    by_address_[address] = index;
  }
  if (entry.id == 0) entry.id = define_inspection(entry.paths, stack_, is_late);
  return {entry.id, true, entry.is_outside_packages};
}

}  // namespace xfertrace::python
