// Remembers the paths that the copies from each place had, so that most copies need no search.
// Every limit here is a count, so two runs of a program get the same names.
#pragma once

#include <unordered_map>
#include <vector>

#include "python/search.h"

namespace xfertrace::python {

// What all places share: the last search's graph, and how much of the limits they have used up.
struct Searches {
  ObjectGraph graph;
  uint64_t copied_bytes = 0;
  uint64_t visits = 0;
  size_t references = 0;
};

// Of one place, which is a list of Python frames with their instructions. It needs the GIL.
class KnownPaths {
 public:
  // Any of the stacks that have those frames.
  explicit KnownPaths(uint32_t stack) : stack_(stack) {}

  // Counts a copy, and returns whether it is worth looking at. At a place that only copies
  // temporaries, fewer and fewer are.
  bool admits(uint64_t bytes, Searches& process);

  struct Result {
    // The number of the `Inspection` that describes the copy, or 0.
    uint32_t inspection = 0;
    bool has_array = false;
    bool is_outside_packages = false;
  };
  Result inspect(const Subject& subject, bool is_late, Searches& process);

 private:
  static constexpr size_t kNone = SIZE_MAX;

  struct Entry {
    Paths paths;
    bool is_late = false;
    bool is_outside_packages = false;
    // 0 until its record has been written.
    uint32_t id = 0;
    // Of its last copy.
    uint64_t address = 0;
    // The entry of the copy that came after that.
    size_t next = kNone;
  };

  [[nodiscard]] std::vector<size_t> likely_entries(uint64_t address) const;
  size_t find_entry(const Subject& subject, bool is_late);
  size_t add_entry(const Subject& subject, bool is_late, Searches& process);
  [[nodiscard]] bool may_search(const Searches& process) const;

  uint32_t stack_;
  std::vector<Entry> entries_;
  std::unordered_map<uint64_t, size_t> by_address_;
  size_t last_ = kNone;
  uint64_t copied_bytes_ = 0;
  uint64_t visits_ = 0;
  // The copies that no entry has fitted, since the last search that found anything.
  uint64_t misses_ = 0;
  uint64_t second_searches_ = 0;
  // The id of the record that says that nothing was found.
  uint32_t nothing_ = 0;
};

}  // namespace xfertrace::python
