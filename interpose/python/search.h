// Finds the Python arrays that hold a copy's memory, and the paths to them from the variables of
// the copy's frames. The paths can then be followed again for later copies, at a fraction of the
// cost.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "python/arrays.h"
#include "python/members.h"
#include "record/events.h"

namespace xfertrace::python {

// One copy, as the interpreter is when it is looked at.
struct Subject {
  // The stack's Python frames. One that has returned since the copy has the address 0.
  std::span<const PythonFrame> frames;
  uint64_t host = 0;
  uint64_t host_bytes = 0;
  // 0 if it has no address, as in OpenCL.
  uint64_t device = 0;
  uint64_t device_bytes = 0;
  const Narrowing* narrowing = nullptr;
};

// It holds no object, so that it keeps none alive.
struct Paths {
  std::vector<event::PythonArray> arrays;
  std::vector<event::Reference> references;
  // For each reference, where its holder stored it.
  std::vector<Cursor> cursors;

  [[nodiscard]] bool are_only_variables() const;
  // The viewer decides whose code a frame is. This is only a guess, for saving work.
  [[nodiscard]] bool start_outside_packages(std::span<const PythonFrame> frames) const;
};

// Who referred to whom in the last full search. Its objects may be gone, so their addresses are
// only compared, and never followed.
struct ObjectGraph {
  std::unordered_map<Object, uint32_t> nodes;
  std::vector<std::vector<uint32_t>> holders;
  // The node of each array, by the address of its memory.
  std::unordered_multimap<uint64_t, uint32_t> arrays;
};

// The parameters of a model are copied one after another, and one full search has seen them all. So
// if `graph` has the subject's array, the objects that did not lead to it then are skipped.
// Otherwise the search is full, and replaces `graph`. It adds the objects that it visited to
// `visits`.
Paths search(const Subject& subject, ObjectGraph& graph, uint64_t& visits);

// Records the paths, and returns the number of that `Inspection`.
uint32_t define_inspection(const Paths& paths, uint32_t stack, bool is_late);

// Records, once for a process, that a limit has stopped a search.
void note_skipped_search();

// Returns whether all of the paths still lead to arrays that hold the subject's memory. If so, it
// sets `arrays` to what those are like now.
bool follow_all(const Paths& paths, const Subject& subject,
                std::vector<event::PythonArray>& arrays);

// Returns those of the paths that still do.
Paths follow_some(const Paths& paths, const Subject& subject);

}  // namespace xfertrace::python
