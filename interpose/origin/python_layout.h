// Offsets in the structures of each CPython's default 64-bit build. tests/test_python.py checks
// them on every interpreter that it finds.
#pragma once

#include <array>
#include <cstdint>

namespace xfertrace {

struct PythonLayout {
  static constexpr uint16_t kNone = UINT16_MAX;

  uint16_t minor_version;
  // In PyThreadState: the innermost frame, or the _PyCFrame that has it.
  uint16_t thread_frame, cframe_frame;
  // In a frame. In 3.10 the instruction is an index; later it is a pointer into the code object.
  uint16_t frame_previous, frame_code, frame_instruction, frame_owner;
  // In PyCodeObject.
  uint16_t code_instructions, code_first_line, code_file, code_name, code_line_table;
  // Where the characters of a compact string start.
  uint16_t ascii_text, other_text;
};

inline constexpr std::array<PythonLayout, 5> kPythonLayouts = {{
    {10, 24, PythonLayout::kNone, 24, 32, 96, PythonLayout::kNone, PythonLayout::kNone, 40, 104,
     112, 120, 48, 72},
    {11, 56, 8, 48, 32, 56, 69, 184, 72, 112, 120, 136, 48, 72},
    {12, 56, 0, 8, 0, 56, 70, 192, 68, 112, 120, 136, 40, 56},
    {13, 72, PythonLayout::kNone, 8, 0, 56, 70, 200, 68, 112, 120, 136, 40, 56},
    {14, 72, PythonLayout::kNone, 8, 0, 56, 74, 208, 68, 112, 120, 136, 40, 56},
}};

// The same in all of them.
namespace python_offset {
inline constexpr uint16_t kType = 8;
inline constexpr uint16_t kLength = 16;
inline constexpr uint16_t kStringState = 32;
inline constexpr uint16_t kBytesText = 32;
}  // namespace python_offset

// A frame with this owner or a later one only marks an entry from C.
inline constexpr uint8_t kFirstShimOwner = 3;

}  // namespace xfertrace
