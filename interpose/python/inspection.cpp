#include "python/inspection.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "base/hash.h"
#include "base/range_map.h"
#include "origin/python_interpreter.h"
#include "python/arguments.h"
#include "python/known_paths.h"
#include "python/receivers.h"
#include "record/guarded.h"
#include "record/writer.h"

namespace xfertrace::python {
namespace {

// The most copies of one Python call that are inspected.
constexpr size_t kMostRequests = 1024;

struct Waiting {
  InspectionRequest request;
  // It asks for find_receivers(), and `request` has only its `stack`.
  bool is_for_receivers = false;
  uintptr_t thread = 0;
  std::vector<PythonFrame> frames;
};

struct Queue {
  // No thread calls Python while it holds this.
  std::mutex mutex;
  bool is_call_pending = false;
  // How many of our pending calls Python has made.
  uint64_t calls_made = 0;
  // The first `count` are in use. The others are kept for their memory.
  std::vector<Waiting> waiting;
  size_t count = 0;
};

// Only the pending call uses this, and Python makes one at a time.
struct Inspector {
  std::vector<Waiting> taken;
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

// A thread may have ended since its copy.
bool is_running(uintptr_t thread) {
  if (thread == python_interpreter().this_thread()) return true;
  uintptr_t other = api.PyInterpreterState_ThreadHead(api.PyInterpreterState_Main());
  while (other != 0 && other != thread) other = api.PyThreadState_Next(other);
  return other != 0;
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

// For a function, that is its first parameter. It is null if that has been deleted.
Object first_variable(const PythonFrame& frame) {
  Cursor cursor;
  const std::optional<Member> first = next_variable(frame, cursor);
  const bool is_first = first && first->kind == pb::Reference::Kind::LOCAL && cursor.position == 1;
  return is_first ? first->object : nullptr;
}

Subject subject_of(const InspectionRequest& request, std::span<const PythonFrame> frames) {
  Subject subject{frames,         request.host,         request.host_bytes,
                  request.device, request.device_bytes, request.narrowing.get()};
  if (!request.is_of_self || frames.front().address == 0) return subject;
  const Object self = first_variable(frames.front());
  if (self != nullptr && array_kind_of(type_of(self)) == ArrayKind::kJax) {
    subject.device = address_of(self);
    subject.device_bytes = kBytesOfJaxArray;
  }
  return subject;
}

// `place` identifies the copies whose paths are likely to be the same.
KnownPaths::Result find(const Subject& subject, uint64_t place, uint32_t stack, bool is_late,
                        Inspector& inspector) {
  if (subject.host == 0 && subject.device == 0) return {};
  KnownPaths& known = inspector.by_place.try_emplace(place, stack).first->second;
  if (!known.admits(subject.device_bytes, inspector.searches)) return {};
  return known.inspect(subject, is_late, inspector.searches);
}

void inspect(InspectionRequest& request, std::span<const PythonFrame> frames, bool is_late,
             Inspector& inspector) {
  Subject subject = subject_of(request, frames);
  const uint64_t place = place_of(frames);
  KnownPaths::Result found = find(subject, place, request.stack, is_late, inspector);
  const bool is_temporary = !found.has_array && !is_late;
  if (is_temporary && request.describe_for_cupy != nullptr &&
      is_cupys_constructor(frames.front())) {
    const Object given = first_variable(frames.front());
    request.preparation = request.describe_for_cupy(
        request,
        given != nullptr ? ArrayReader().read(given, array_kind_of(type_of(given))) : std::nullopt);
  }
  if (is_temporary && request.preparation) {
    emit(request.preparation->staging);
    request.watches_argument = request.preparation->is_worth_watching;
    subject.host = request.preparation->original;
    subject.host_bytes = request.preparation->original_bytes;
    if (subject.host != 0) found = find(subject, mix(place, 1), request.stack, is_late, inspector);
  }
  if (found.is_outside_packages && request.target != 0) forget_upload(request.target, request.call);
  if (found.inspection == 0) return;
  if (request.later_call) return request.later_call->set_inspection(found.inspection);
  emit(event::InspectedCall{request.call, found.inspection});
}

std::span<Waiting> take_waiting(Inspector& inspector) {
  Queue& queue = ProcessLocal<Queue>::get();
  const std::lock_guard lock(queue.mutex);
  queue.is_call_pending = false;
  ++queue.calls_made;
  queue.waiting.swap(inspector.taken);
  return {inspector.taken.data(), std::exchange(queue.count, 0)};
}

// Returns false if it leaves an exception for the program.
bool inspect_waiting(Inspector& inspector) {
  const std::span<Waiting> all = take_waiting(inspector);
  if (all.empty() || !is_interpreter_usable()) return true;
  const WithoutCollector without_collector;
  for (auto& [request, is_for_receivers, thread, frames] : all) {
    if (!is_running(thread)) continue;
    const bool is_late = drop_returned(frames, inspector.stack.capture(thread));
    if (frames.back().address == 0) continue;
    if (is_for_receivers) {
      find_receivers(frames, request.stack);
    } else {
      inspect(request, frames, is_late, inspector);
    }
    // This comes last, as it can run audit hooks, and other threads can then change their frames.
    if (request.watches_argument && !is_late && !watch_argument(frames.front())) return false;
  }
  return true;
}

bool can_inspect_this_thread() {
  return api._PyEval_AddPendingCall != nullptr || is_first_thread();
}

int on_pending_call(void* /*unused*/) {
  bool has_succeeded = true;
  // Where an older Python was started on another thread than the first, the call stays pending.
  if (can_inspect_this_thread()) {
    guarded([&] { has_succeeded = inspect_waiting(ProcessLocal<Inspector>::get()); });
  }
  return has_succeeded ? 0 : -1;
}

bool add_pending_call() {
  // The interpreter may have begun to end during the copy, if this is a daemon thread.
  if (api.Py_IsInitialized() == 0) return false;
  constexpr int kOnAnyThread = 0;
  return (api._PyEval_AddPendingCall != nullptr
              ? api._PyEval_AddPendingCall(api.PyInterpreterState_Main(), on_pending_call, nullptr,
                                           kOnAnyThread)
              : api.Py_AddPendingCall(on_pending_call, nullptr)) == 0;
}

void enqueue(const InspectionRequest& request, bool is_for_receivers,
             std::span<const PythonFrame> frames) {
  if (frames.empty() || has_python_ended || !has_api() || !can_inspect_this_thread()) return;
  Queue& queue = ProcessLocal<Queue>::get();
  std::unique_lock lock(queue.mutex);
  if (queue.count == kMostRequests) return;
  if (queue.count == queue.waiting.size()) queue.waiting.emplace_back();
  Waiting& waiting = queue.waiting[queue.count];
  waiting.frames.assign(frames.begin(), frames.end());
  waiting.request = request;
  waiting.is_for_receivers = is_for_receivers;
  waiting.thread = python_interpreter().this_thread();
  ++queue.count;
  // Python has little room for pending calls, so one serves all threads. But a thread cannot rely
  // on one that another is still adding.
  if (queue.is_call_pending) return;
  const uint64_t calls_made = queue.calls_made;
  lock.unlock();
  const bool is_added = add_pending_call();
  lock.lock();
  if (queue.calls_made != calls_made) return;
  queue.is_call_pending = queue.is_call_pending || is_added;
  if (!queue.is_call_pending) queue.count = 0;
}

}  // namespace

void LaterCall::set_call(uint64_t call) {
  call_ = call;
  record_if_both_are_known();
}

void LaterCall::set_inspection(uint32_t inspection) {
  inspection_ = inspection;
  record_if_both_are_known();
}

void LaterCall::record_if_both_are_known() {
  if (is_one_known_.exchange(true)) emit(event::InspectedCall{call_, inspection_});
}

void request_inspection(const InspectionRequest& request, std::span<const PythonFrame> frames) {
  if (request.target != 0 && !frames.empty()) {
    note_upload({request.call, request.stack, request.target, request.device_bytes},
                place_of(frames));
  }
  enqueue(request, false, frames);
}

void note_work_on_device(uint32_t stack, std::span<const PythonFrame> frames) {
  if (are_uploads_noted() && make_uploads_due(place_of(frames))) {
    enqueue({.stack = stack}, true, frames);
  }
}

}  // namespace xfertrace::python
