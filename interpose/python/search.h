// Finds the Python arrays that hold a copy's memory, and the paths to them from the variables of
// the copy's frames.
#pragma once

#include <unordered_map>
#include <vector>

#include "python/paths.h"

namespace xfertrace::python {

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

// Records, once for a process, that a limit has stopped a search.
void note_skipped_search();

}  // namespace xfertrace::python
