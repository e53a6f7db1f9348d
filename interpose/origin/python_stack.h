// The calling thread's Python frames. They are read from CPython's own structures, because its
// public API needs the GIL, and taking that can stall a copy for milliseconds. A thread's frames
// do not change while it is in one of our hooks.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

namespace xfertrace {

struct PythonFrame {
  uintptr_t code;
  // Identifies the code object. Its address is not enough, as Python reuses the addresses of freed
  // code objects, for example when a notebook's cell runs again.
  uint64_t code_key;
  uint32_t instruction;  // in bytes
  // Of the frame itself.
  uintptr_t address;
};

class PythonStack {
 public:
  // Innermost first. Empty without an interpreter, or with one whose layout is not known.
  // `thread` is a `PyThreadState*`, or 0 for this thread's. Another thread's needs the GIL.
  std::span<const PythonFrame> capture(uintptr_t thread = 0);

 private:
  std::array<PythonFrame, 64> frames_{};
};

// A hash of the frames' code and instructions. It is 0 if there are none.
uint64_t place_of(std::span<const PythonFrame> frames);

// As Python has it, which may be relative.
std::string file_of(const PythonFrame& frame);

// The id of a frame's code in the trace, defining it on first use.
uint32_t define_python_code(const PythonFrame& frame);

}  // namespace xfertrace
