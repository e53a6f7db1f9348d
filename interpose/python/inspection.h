// Looks at the Python objects behind a copy.
//
// A hook cannot do that. Its thread has usually released the GIL, and taking it there could stall
// the copy or deadlock with the framework's own locks. So the hook asks for a pending call, which
// Python makes as soon as the framework's function has returned, and before its result is assigned.
// Another thread may make that call sooner. It then has the GIL, so the first one's frames hold
// still. Before 3.12, only the main thread makes such calls, and only its own copies are inspected.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "origin/python_stack.h"
#include "python/narrowing.h"
#include "record/events.h"

namespace xfertrace::python {

// For a copy that another thread makes later. The call and its inspection can become known in
// either order, and the second of them records the pair.
class LaterCall {
 public:
  void set_call(uint64_t call);
  void set_inspection(uint32_t inspection);

 private:
  void record_if_both_are_known();

  uint64_t call_ = 0;
  uint32_t inspection_ = 0;
  std::atomic<bool> is_one_known_{false};
};

// Work that made an upload's memory from another array. It was staging if no array holds that
// memory after the upload.
struct Preparation {
  event::Staging staging;
  // The range of that other array, or 0 if it was not seen.
  uint64_t original = 0;
  uint64_t original_bytes = 0;
  bool is_worth_watching = true;
};

struct InspectionRequest {
  // One of these two is set.
  uint64_t call = 0;
  std::shared_ptr<LaterCall> later_call{};
  uint32_t stack = 0;
  // The program's own memory on each side. An address of 0 is not looked for.
  uint64_t host = 0;
  uint64_t host_bytes = 0;
  uint64_t device = 0;
  uint64_t device_bytes = 0;
  // Where an upload went, if that is an address. It says nothing of where the data came from.
  uint64_t target = 0;
  // The host memory may be a conversion of the program's own array.
  std::shared_ptr<const Narrowing> narrowing{};
  // The array on the device is the first parameter of the innermost frame, if that is one of JAX's.
  bool is_of_self = false;
  // The innermost frame's call made a temporary, so its argument should be watched from now on.
  bool watches_argument = false;
  // Set if the host memory is pinned, and no staging was seen. If it turns out to be a buffer of
  // CuPy's, this gets the array that CuPy was given, if that was an array.
  Preparation (*describe_for_cupy)(const InspectionRequest&, const std::optional<Array>&) = nullptr;
  // It is recorded only if the host memory turns out to be a temporary.
  std::optional<Preparation> preparation{};
};

void request_inspection(const InspectionRequest& request, std::span<const PythonFrame> frames);

// For any call that can use the device's memory, other than an upload. See receivers.h.
void note_work_on_device(uint32_t stack, std::span<const PythonFrame> frames);

}  // namespace xfertrace::python
