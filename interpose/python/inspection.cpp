#include "python/inspection.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "python/arguments.h"
#include "python/known_paths.h"
#include "record/guarded.h"
#include "record/writer.h"

namespace xfertrace::python {
namespace {

// The most copies of one Python call that are inspected.
constexpr size_t kMostRequests = 256;

struct Waiting {
  InspectionRequest request;
  std::vector<PythonFrame> frames;
  KnownPaths* known = nullptr;
};

// Only the process's first thread uses this.
struct Inspector {
  bool is_call_pending = false;
  // The first `count` are in use. The others are kept for their memory.
  std::vector<Waiting> waiting;
  size_t count = 0;
  std::unordered_map<uint64_t, KnownPaths> by_place;
  Searches searches;
  PythonStack stack;
};

// A program that embeds Python can end it and start another, to which nothing that we kept applies.
constinit std::atomic<bool> has_python_ended{false};

bool is_first_thread() {
  struct Answer {
    uint32_t generation_plus_one;
    bool is_first;
  };
  static thread_local constinit Answer answer{};
  if (answer.generation_plus_one != fork_generation + 1) {
    answer = {fork_generation + 1, syscall(SYS_gettid) == getpid()};
  }
  return answer.is_first;
}

bool is_interpreter_usable() {
  if (api.PyErr_Occurred() != nullptr) return false;
  if (api.PyInterpreterState_Get() != api.PyInterpreterState_Main()) return false;
  static constinit bool will_hear_of_end = false;
  will_hear_of_end = will_hear_of_end || api.Py_AtExit([] { has_python_ended = true; }) == 0;
  return will_hear_of_end && !has_python_ended;
}

// Clears the address of each of a copy's frames that is no longer among the `current` ones. Returns
// whether the program has gone on since the copy.
bool drop_returned(std::vector<PythonFrame>& frames, std::span<const PythonFrame> current) {
  bool is_late = false;
  for (PythonFrame& frame : frames) {
    const auto same = std::ranges::find(current, frame.address, &PythonFrame::address);
    const bool is_live = same != current.end() && same->code_key == frame.code_key;
    if (&frame == &frames.front()) is_late = !is_live || same->instruction != frame.instruction;
    if (is_live) current = {same + 1, current.end()};
    if (!is_live) frame.address = 0;
  }
  return is_late;
}

// Returns false if it leaves an exception for the program.
bool inspect_waiting(Inspector& inspector) {
  inspector.is_call_pending = false;
  const std::span all(inspector.waiting.data(), std::exchange(inspector.count, 0));
  if (all.empty() || !is_interpreter_usable()) return true;
  const WithoutCollector without_collector;
  const std::span<const PythonFrame> current = inspector.stack.capture();
  for (auto& [request, frames, known] : all) {
    const bool is_late = drop_returned(frames, current);
    if (request.watches_argument && !is_late && !watch_argument(frames.front())) return false;
    if ((request.host == 0 && request.device == 0) || frames.back().address == 0) continue;
    const Subject subject{frames, request.host, request.host_bytes, request.device,
                          request.device_bytes};
    if (const uint32_t id = known->inspect(subject, is_late, inspector.searches)) {
      emit(event::InspectedCall{request.call, id});
    }
  }
  return true;
}

int on_pending_call(void* /*unused*/) {
  bool has_succeeded = true;
  // Where Python was started on another thread than the first, the call stays pending for good.
  if (is_first_thread()) {
    guarded([&] { has_succeeded = inspect_waiting(ProcessLocal<Inspector>::get()); });
  }
  return has_succeeded ? 0 : -1;
}

}  // namespace

void request_inspection(const InspectionRequest& request, std::span<const PythonFrame> frames) {
  if (frames.empty() || has_python_ended || !is_first_thread() || !has_api()) return;
  Inspector& inspector = ProcessLocal<Inspector>::get();
  KnownPaths& known = inspector.by_place.try_emplace(place_of(frames), request.stack).first->second;
  if (!known.admits(request.device_bytes, inspector.searches) || inspector.count == kMostRequests)
    return;
  // Python has room for only 32 pending calls, so we never take more than one.
  if (!inspector.is_call_pending && api.Py_AddPendingCall(on_pending_call, nullptr) != 0) return;
  inspector.is_call_pending = true;
  if (inspector.count == inspector.waiting.size()) inspector.waiting.emplace_back();
  Waiting& waiting = inspector.waiting[inspector.count];
  waiting.request = request;
  waiting.known = &known;
  waiting.frames.assign(frames.begin(), frames.end());
  ++inspector.count;
}

}  // namespace xfertrace::python
