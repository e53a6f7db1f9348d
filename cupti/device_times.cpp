#include "device_times.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>

#include "activity.h"
#include "base/uncancellable.h"
#include "base/waiting.h"
#include "buffers.h"
#include "graph_launches.h"
#include "library.h"
#include "linker/real_symbols.h"
#include "loader/invocation.h"
#include "record/flusher.h"
#include "record/guarded.h"
#include "record/messages.h"
#include "record/settings.h"
#include "record/window.h"
#include "record/window_control.h"
#include "record/writer.h"
#include "record_switch.h"
#include "search.h"

namespace xfertrace::cupti {
namespace {

constexpr const char* kProgramHasIt = "the program's own profiler has CUPTI";

constinit DriverFunction<decltype(&cuDriverGetVersion)> get_driver_version{"cuDriverGetVersion",
                                                                           CUDA_ERROR_NOT_FOUND};

// The state of the recorder's use of CUPTI. cuptiFinalize races with threads that are copying, so
// it is called only when another CUPTI library needs the driver.
struct Session {
  std::atomic<bool> has_started{false};
  std::atomic<bool> is_subscribing{false};
  std::atomic<bool> is_recording{false};
  std::atomic<bool> is_wanted_by_program{false};
  // Whether `library` is attached to the driver. It stays attached after it has stopped recording.
  std::atomic<bool> holds_driver{false};
  std::atomic<bool> has_handed_over{false};
  std::atomic<bool> has_met_newer_call{false};
  std::atomic<bool> is_exiting{false};
  RecordSwitch copies, kernels;
  // The calls since the last copy that had to be timed.
  std::atomic<int> untimed_calls{0};
  std::atomic<int> buffers_in_use{0};
  std::mutex stopping;
  Library library;
  CUpti_SubscriberHandle subscriber = nullptr;
};

Session& session() { return ProcessLocal<Session>::get(); }

thread_local uint32_t last_correlation = 0;
thread_local NodeClones* watcher = nullptr;

void note(Timing mode, std::string detail) {
  emit(event::TimingSpan{Api::CUDA, mode, std::move(detail)});
}

// No exception may reach CUPTI's frames.
void in_callback(const auto& action) {
  const InsideRecorder inside;
  try {
    action();
  } catch (const std::bad_alloc&) {
    give_up_for_lack_of_memory();
  }
}

void on_callback(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId /*id*/,
                 const void* data) {
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    last_correlation = static_cast<const CUpti_CallbackData*>(data)->correlationId;
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE && watcher != nullptr) {
    const auto* resource = static_cast<const CUpti_ResourceData*>(data);
    const auto* graph = static_cast<const CUpti_GraphData*>(resource->resourceDescriptor);
    uint64_t id = 0;
    session().library.cuptiGetGraphNodeId(graph->node, &id);
    in_callback([&] { NodeClones::add(graph->originalNode, graph->node, id); });
  }
}

void on_buffer_requested(uint8_t** buffer, size_t* size, size_t* most_records) {
  // After the hand-over, give out no buffer. This callback stays registered until the program
  // registers its own, which would then receive our buffer and free it.
  *buffer = session().has_handed_over ? nullptr : take_buffer();
  *size = *buffer != nullptr ? kBufferSize : 0;
  *most_records = 0;
  if (*buffer != nullptr) ++session().buffers_in_use;
}

void on_buffer_completed(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer,
                         size_t /*size*/, size_t used) {
  // In a forked child there is no session, and the records are the parent's.
  Session* active = ProcessLocal<Session>::find();
  if (active != nullptr && active->library.version != 0) {
    in_callback([&] { write_activity(active->library, {buffer, used}); });
    --active->buffers_in_use;
  }
  return_buffer(buffer);
}

CUptiResult enable_records(Session& active) {
  const Library& library = active.library;
  // A graph can have both copies and kernels, so its callback belongs to neither switch.
  for (const CUpti_CallbackId id : callbacks_for(library, {"cuGraphLaunch"})) {
    library.cuptiEnableCallback(1, active.subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
  library.cuptiEnableCallback(1, active.subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                              CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
  active.copies.attach(library, active.subscriber,
                       {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2},
                       callbacks_for(library, {"cuMemcpy", "cuFabricCpy"}));
  // CUPTI_ACTIVITY_KIND_KERNEL is avoided, as it would make kernels run one at a time.
  active.kernels.attach(library, active.subscriber,
                        {CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL},
                        callbacks_for(library, {"cuMemset", "cuLaunch"}));
  // Once any records have been on, the driver calls CUPTI in each of its functions for the rest of
  // the run. A process that waits for its first window is spared that.
  if (!is_window_open()) return CUPTI_SUCCESS;
  const CUptiResult result = active.copies.try_out();
  return result == CUPTI_SUCCESS ? active.kernels.try_out() : result;
}

void stop(Session& active) {
  active.copies.detach();
  active.kernels.detach();
  active.library.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  active.library.cuptiUnsubscribe(active.subscriber);
}

CUptiResult subscribe(Session& active) {
  const Library& library = active.library;
  CUptiResult result = library.cuptiSubscribe(&active.subscriber, on_callback, nullptr);
  if (result != CUPTI_SUCCESS) return result;
  result = library.cuptiActivityRegisterCallbacks(on_buffer_requested, on_buffer_completed);
  if (result == CUPTI_SUCCESS) result = enable_records(active);
  if (result != CUPTI_SUCCESS) {
    stop(active);
    // Detach this library from the driver, or the next one that is tried could not attach.
    library.cuptiFinalize();
  }
  return result;
}

struct Attempt {
  // Empty after success.
  std::string why_not;
  bool is_worth_another = false;
};

Attempt try_library(Session& active, const std::string& path, bool is_programs) {
  std::string why_not;
  std::optional<Library> loaded = load_library(path, why_not);
  // If the program loaded this library, try no other. Though we cannot use it, the program's own
  // profiler may, and a second CUPTI library would lock that profiler out.
  if (!loaded) return {why_not, !is_programs};
  active.library = std::move(*loaded);

  // This sets is_subscribing and then reads is_wanted_by_program. hand_over() does the reverse, so
  // if the two race, at least one of them sees the other's flag.
  active.is_subscribing = true;
  if (active.is_wanted_by_program) return {kProgramHasIt};
  const CUptiResult result = subscribe(active);
  if (result == CUPTI_SUCCESS) return {};
  active.is_subscribing = false;
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    return {"another profiler has CUPTI"};
  const char* error = "an unknown error";
  active.library.cuptiGetResultString(result, &error);
  return {active.library.path + " failed with " + error, true};
}

// Finds a CUPTI library and subscribes. Returns the reason for a failure, or else an empty string.
std::string begin_recording(Session& active) {
  if (settings().timing == Timing::HOST) return "XFERTRACE_TIMING is host";
  if (active.is_wanted_by_program) return kProgramHasIt;
  if (!settings().cupti.empty())
    return try_library(active, located(settings().cupti), false).why_not;

  std::string reasons;
  const auto ends_search = [&](const std::string& path, bool is_programs) {
    const Attempt attempt = try_library(active, path, is_programs);
    const bool adds = !attempt.why_not.empty() && !reasons.empty();
    reasons = adds ? reasons + ", and " + attempt.why_not : attempt.why_not;
    return !attempt.is_worth_another;
  };
  const std::vector<std::string> programs = loaded_cupti_paths();
  for (const std::string& path : programs) {
    if (ends_search(path, true)) return reasons;
  }
  int driver_version = 0;
  get_driver_version(&driver_version);
  for (const std::string& path : installed_cupti_paths(driver_version)) {
    if (std::ranges::count(programs, path) == 0 && ends_search(path, false)) return reasons;
  }
  if (!reasons.empty()) return reasons;
  return "CUPTI was not found; install the extra " + package_for(driver_version) +
         ", or set XFERTRACE_CUPTI to a libcupti.so";
}

void flush(Session& active, uint32_t flags) {
  if (!active.is_recording) return;
  const InsideRecorder inside;
  const Uncancellable uncancellable;
  const uint64_t start = now();
  active.library.cuptiActivityFlushAll(flags);
  emit_stall(pb::Stall::Reason::DEVICE_TIMING, start);
}

bool flush_in_background() {
  Session& active = session();
  if (active.is_recording) active.library.cuptiActivityFlushAll(0);
  return active.is_recording && active.buffers_in_use > 0;
}

// The flush fetches the times of graphs that have finished, before later launches overwrite them.
void rest_kernel_records(Session& active) {
  if (active.kernels.turn_off_unless_held() && note_end_of_kernel_records()) flush(active, 0);
}

// Calls outside a window do not reach the recorder, so nothing else would turn their records off.
void rest_outside_window() {
  Session& active = session();
  if (is_window_open() || !active.is_recording || active.is_exiting) return;
  active.copies.turn_off_unless_held();
  rest_kernel_records(active);
}

void stop_for_program(Session& active) {
  if (!active.is_recording) return;
  const Flusher::Pause pause;
  const Uncancellable uncancellable;
  const std::lock_guard lock(active.stopping);
  if (!active.is_recording) return;
  stop(active);
  // is_recording is cleared only after the stop, because another thread's hand_over() skips the
  // lock, and lets its profiler go ahead, as soon as it sees that.
  active.has_handed_over = true;
  active.is_recording = false;
  note(Timing::HOST, "the program's own profiler took over CUPTI");
}

void flush_at_exit() {
  Flusher::get().stop();
  if (is_inside_hook()) return;
  session().is_exiting = true;
  in_callback([] { flush(session(), CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); });
}

}  // namespace

// Other threads do not wait for the first one to finish here, because one of them may hold the
// dynamic linker's lock, which the first needs for dlopen.
void start() {
  Session& active = session();
  if (active.has_started.load(std::memory_order_relaxed) || active.has_started.exchange(true))
    return;
  const Uncancellable uncancellable;
  const uint64_t begun = now();
  const std::string why_not = begin_recording(active);
  const uint64_t ready = now();
  active.is_recording = active.holds_driver = why_not.empty();
  active.is_subscribing = false;
  emit_stall(pb::Stall::Reason::DEVICE_TIMING, begun);
  if (!why_not.empty()) return note(Timing::HOST, why_not);
  emit(event::TimingSpan{Api::CUDA, settings().timing, active.library.path, ready});
  Flusher::get().add(Flusher::Source::kActivityBuffers, flush_in_background);
  // Registered after the handlers of the driver and of CUPTI, so it runs before them.
  std::atexit(flush_at_exit);
  after_window_closes(rest_outside_window);
  rest_outside_window();
  if (active.is_wanted_by_program) stop_for_program(active);
}

bool is_timing() { return session().is_recording.load(std::memory_order_relaxed); }

void prepare_call() {
  last_correlation = 0;
  if (is_timing()) prepare_spare_buffer();
}

uint64_t correlation() { return widen_correlation(last_correlation); }

void explain_lack_of_id(const Hook& hook) {
  Session& active = session();
  if (!active.is_recording || !active.library.predates(hook.since())) return;
  if (active.has_met_newer_call.exchange(true)) return;
  const std::string detail = active.library.path + " is older than " + std::string(hook.symbol());
  emit(event::Loss{.kind = pb::Loss::Kind::CUPTI_TOO_OLD, .detail = detail});
}

void flush() { flush(session(), 0); }

void flush_if_exiting() {
  if (session().is_exiting.load(std::memory_order_relaxed)) flush();
}

Timer::Timer(CallKind kind, DeviceTiming timing)
    : holds_copies_(timing != DeviceTiming::kNone &&
                    (kind == CallKind::COPY || kind == CallKind::GRAPH)),
      holds_kernels_(timing != DeviceTiming::kNone && kind != CallKind::COPY) {
  // The copies' many callbacks take as long to switch as this many calls take to time. A loop that
  // mixes large copies with a few small ones would otherwise switch them twice in every turn.
  constexpr int kCallsOfOneSwitch = 16;
  Session& active = session();
  if (holds_copies_) active.copies.hold();
  if (holds_kernels_) active.kernels.hold();
  if (timing == DeviceTiming::kAll) return;
  rest_kernel_records(active);
  if (holds_copies_) {
    active.untimed_calls = 0;
  } else if (active.copies.is_on() && ++active.untimed_calls >= kCallsOfOneSwitch) {
    active.copies.turn_off_unless_held();
  }
}

Timer::~Timer() {
  Session& active = session();
  if (holds_copies_) active.copies.release();
  if (holds_kernels_) active.kernels.release();
  rest_outside_window();
}

void hand_over(Invocation& claim) {
  Session& active = session();
  active.is_wanted_by_program = true;
  // If another thread is subscribing just now, we would later switch off what this call enables.
  wait_at_most(kSecond, [&active] { return !active.is_subscribing; });
  stop_for_program(active);
  if (!active.holds_driver) return;
  const std::string theirs(library_of(claim.target()));
  if (theirs == active.library.path || !active.holds_driver.exchange(false)) return;

  // The program is calling a different CUPTI library from ours, and the driver serves only one, so
  // ours must detach. cuptiFinalize waits for the device. The recorder does that nowhere else.
  const Uncancellable uncancellable;
  active.library.cuptiFinalize();
  if (claim.forward() == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    const std::string advice =
        "the program's own profiler cannot start, as " + active.library.path +
        " does not let go of the driver; run again with XFERTRACE_CUPTI=" + theirs;
    print_message(advice);
    note(Timing::HOST, advice);
  }
}

NodeClones::NodeClones() { watcher = this; }

NodeClones::~NodeClones() { watcher = nullptr; }

void NodeClones::add(CUgraphNode original, CUgraphNode clone, uint64_t id) {
  watcher->clones_[original] = {clone, id};
}

// A node of a child graph can be cloned more than once on its way.
uint64_t NodeClones::id_of(CUgraphNode original) const {
  uint64_t id = 0;
  auto found = clones_.find(original);
  for (size_t hops = 0; found != clones_.end() && hops < clones_.size(); ++hops) {
    id = found->second.id;
    found = clones_.find(found->second.node);
  }
  return id;
}

}  // namespace xfertrace::cupti
