// What GCC passes to libgomp for one directive, of OpenACC or OpenMP.
#pragma once

#include "directives/contents.h"

namespace xfertrace::directives {

// Three parallel arrays of `count` entries. One array in the source code can take several entries:
// its content, its Fortran descriptor, and the data pointer inside that descriptor.
struct GccList {
  // The low byte of a kind, as in GCC's gomp-constants.h. The high byte is the alignment's
  // logarithm.
  enum Kind : uint8_t {
    kPointer = 4,
    kDescriptor = 5,
    kFirstPrivate = 12,
    kByValue = 13,
    kUseDevicePointer = 14,
    kAlways = 16,
    kStruct = 28,
    kAlwaysPointer = 29,
    kPointerToEmpty = 30,
    kAttach = 80,
    kDetach = 81,
    kAttachToEmpty = 82,
    kUnorderedStruct = 92,
    kImplicit = 96,
    kForced = 128,
    kAlwaysIfPresent = 148,
    kForcedDetach = 209,
  };

  bool is_openmp = false;
  size_t count = 0;
  const uintptr_t* addresses = nullptr;
  const size_t* sizes = nullptr;
  const uint16_t* kinds = nullptr;

  // The kind is given without the mark of an implicit map.
  [[nodiscard]] uint8_t kind(size_t entry) const;
  // The size of such an entry is the number of members that follow it.
  [[nodiscard]] bool is_struct(size_t entry) const;
  // The size of such an entry is the bias: the offset of the section in its array.
  [[nodiscard]] bool is_pointer(size_t entry) const;

  // Returns the bytes that libgomp allocates on the device for an entry that is not yet present.
  [[nodiscard]] size_t bytes_to_map(size_t entry) const;

  // Whether an entry is downloaded even if it stays on the device.
  [[nodiscard]] bool always_downloads() const;

  // Gives `contents` one part for each entry.
  void read(Contents& contents) const;
  // Adds what only GCC's directives have in the trace.
  void describe(const Contents& contents, event::Directive& record) const;
};

}  // namespace xfertrace::directives
