// The paths from the variables of a copy's frames to the arrays that hold its memory. Once a search
// has found them, they can be followed again for later copies, at a fraction of the cost.
#pragma once

#include <functional>
#include <span>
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
  // A notebook compiles each statement by itself, so the frames may not mention an earlier one's
  // variable. Paths from such variables cannot be followed again.
  bool has_all_globals = false;
};

// It holds no object, so that it keeps none alive.
struct Paths {
  std::vector<event::PythonArray> arrays;
  std::vector<event::Reference> references;
  // For each reference, where its holder stored it.
  std::vector<Cursor> cursors;

  [[nodiscard]] bool are_only_variables() const;
  [[nodiscard]] bool start_outside_packages(std::span<const PythonFrame> frames) const;
};

// The viewer decides whose code a frame is. This is only a guess, for saving work.
bool is_outside_packages(const PythonFrame& frame);

// Describes the object, if it is an array that holds the subject's memory or was converted into it.
std::optional<event::PythonArray> as_holder_of(const Subject& subject, Object object,
                                               ArrayKind kind, ArrayReader& reader);

// Keeps the arrays and references on the paths of the variables that pass the test. That gets a
// variable's number, which is its position in the list of all arrays and then all references.
Paths paths_of_variables(const Paths& paths, const std::function<bool(size_t)>& test);

// Records the paths, and returns the number of that `Inspection`.
uint32_t define_inspection(const Paths& paths, uint32_t stack, bool is_late);

// Returns whether all of the paths still lead to arrays that hold the subject's memory. If so, it
// sets `arrays` to what those are like now.
bool follow_all(const Paths& paths, const Subject& subject,
                std::vector<event::PythonArray>& arrays);

// Returns those of the paths that still do.
Paths follow_some(const Paths& paths, const Subject& subject);

}  // namespace xfertrace::python
