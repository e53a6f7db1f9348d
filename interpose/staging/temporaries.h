// Finds the temporaries that NumPy and PyTorch pack or convert an array into. They do that in loops
// of their own, which cannot be hooked. But the temporary is allocated just before the loop, in the
// same Python call as the upload. After a download, the loop ends just before the temporary is
// freed.
#pragma once

#include <cstdint>
#include <optional>

#include "origin/python_stack.h"
#include "python/inspection.h"
#include "record/events.h"

namespace xfertrace::staging {

struct UsedTemporary {
  // The range of the program's own array. It is empty if that array was not seen.
  uint64_t address = 0;
  uint64_t extent = 0;
};

// Returns nothing unless the memory seems to be a temporary of the current Python call. The copy's
// staging is recorded once that call has also freed it.
std::optional<UsedTemporary> use_temporary(uint64_t address, const event::Call& call, uint64_t id);

// For an upload whose memory an earlier call in the same expression may have made, as in
// `x.float().cuda()` or `x.pin_memory().cuda()`. There must be some frames.
std::optional<python::Preparation> preparation_of(const event::Call& call, uint64_t id,
                                                  std::span<const PythonFrame> frames);

// For an upload that is too small for its temporary's allocation to be followed. Its staging has a
// kind, but no time.
std::optional<python::Preparation> small_temporary_of(const event::Call& call, uint64_t id,
                                                      const PythonFrame& frame);

// CuPy fills a pinned buffer from the array that it is given, and not always with a `memcpy` that
// is followed. For an upload from pinned memory, this records that staging if the call was watched.
std::optional<UsedTemporary> use_buffer_of_cupy(const event::Call& call, uint64_t id,
                                                const PythonFrame& frame);

// The same for a call that was not watched, and so has no time.
python::Preparation describe_for_cupy(const python::InspectionRequest& request,
                                      const std::optional<python::Array>& given);

}  // namespace xfertrace::staging
