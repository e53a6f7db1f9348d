#include "opencl/queues.h"

#include <cstring>

#include "base/range_map.h"
#include "opencl/driver.h"
#include "record/carried.h"
#include "record/flusher.h"
#include "record/settings.h"
#include "record/writer.h"

namespace xfertrace::opencl {
namespace {

using PropertyList = std::vector<cl_queue_properties>;

// A queue's entry is kept after the queue is released, since its events can outlive it. The entry
// is reused when a new queue gets the same handle.
struct Queues {
  RangeMap<Queue*> by_handle;
  Queue unknown{.device = &device_of(nullptr)};
  std::atomic<bool> is_announced{false};
};

Queues& queues() {
  Queues& all = ProcessLocal<Queues>::get();
  if (!all.is_announced.load(std::memory_order_relaxed) && !all.is_announced.exchange(true)) {
    const Timing timing = settings().timing;
    emit(
        event::TimingSpan{Api::OpenCL, timing,
                          timing == Timing::HOST ? "XFERTRACE_TIMING is host" : "event profiling"});
  }
  return all;
}

bool wants_times() { return settings().timing != Timing::HOST; }

bool should_add_profiling(cl_command_queue_properties flags) {
  return wants_times() && (flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE)) == 0;
}

// Creates the queue with `profiled` in place of the program's properties. If profiling is not to be
// added, or the driver refuses it, the queue is created just as the program asked.
template <class Properties>
void create(Invocation& invocation, cl_device_id device, Properties& argument, Properties profiled,
            cl_command_queue_properties flags, const PropertyList& given) {
  bool hides_profiling = false;
  if (should_add_profiling(flags)) {
    const Properties original = std::exchange(argument, profiled);
    hides_profiling = invocation.forward() != 0;
    argument = original;
  }
  const auto handle =
      static_cast<uintptr_t>(hides_profiling ? invocation.result() : invocation.forward());
  if (handle == 0) return;

  Queue* queue = queues().by_handle.find(handle).value_or(nullptr);
  if (queue == nullptr) queue = new Queue();
  forget_stream(queue->id);
  queue->hides_profiling = hides_profiling;
  queue->given_properties = given;
  queue->id = static_cast<uint32_t>(next_id<event::Stream>());
  queue->device = &device_of(device);
  queue->is_in_order = (flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
  queue->is_timed = hides_profiling || (wants_times() && (flags & CL_QUEUE_PROFILING_ENABLE) != 0);
  queues().by_handle.insert(handle, 1, queue);
  using Order = pb::Stream::Order;
  record_stream(event::Stream{queue->id, handle, queue->device->id.id,
                              queue->is_in_order ? Order::INDEPENDENT : Order::OUT_OF_ORDER});
}

void answer_with_given_list(Invocation& invocation, const PropertyList& given, size_t& size,
                            void*& value, size_t*& size_needed) {
  // Forward a harmless form of the query first, so that a driver from before OpenCL 3.0 still gets
  // to refuse it.
  size_t ignored = 0;
  const size_t room = std::exchange(size, 0);
  void* const out = std::exchange(value, nullptr);
  size_t* const size_out = std::exchange(size_needed, &ignored);
  if (invocation.forward() != CL_SUCCESS) return;

  const size_t bytes = given.size() * sizeof(cl_queue_properties);
  if (out != nullptr && room < bytes) return invocation.set_result(CL_INVALID_VALUE);
  if (out != nullptr && bytes > 0) std::memcpy(out, given.data(), bytes);
  if (size_out != nullptr) *size_out = bytes;
}

template <class Value>
void adjust(void* value, const auto& change) {
  Value number{};
  std::memcpy(&number, value, sizeof number);
  number = change(number);
  std::memcpy(value, &number, sizeof number);
}

Queue& queue_of_event(cl_event event) {
  return queue_of(query<cl_command_queue>(driver::event_info, event, CL_EVENT_COMMAND_QUEUE));
}

}  // namespace

Queue& queue_of(cl_command_queue handle) {
  Queues& all = queues();
  return *all.by_handle.find(address_of(handle)).value_or(&all.unknown);
}

void create_queue(Invocation& invocation, cl_context /*context*/, cl_device_id device,
                  cl_command_queue_properties& properties, cl_int* /*error*/) {
  create(invocation, device, properties, properties | CL_QUEUE_PROFILING_ENABLE, properties, {});
}

void create_queue_with_list(Invocation& invocation, cl_context /*context*/, cl_device_id device,
                            const cl_queue_properties*& properties, cl_int* /*error*/) {
  PropertyList given;
  PropertyList profiled;
  cl_command_queue_properties flags = 0;
  for (const cl_queue_properties* pair = properties; pair != nullptr && *pair != 0; pair += 2) {
    given.insert(given.end(), pair, pair + 2);
    profiled.insert(profiled.end(), pair, pair + 2);
    if (*pair != CL_QUEUE_PROPERTIES) continue;
    flags = pair[1];
    profiled.back() |= CL_QUEUE_PROFILING_ENABLE;
  }
  if (profiled == given)
    profiled.insert(profiled.end(), {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE});
  profiled.push_back(0);
  if (properties != nullptr) given.push_back(0);
  create<const cl_queue_properties*>(invocation, device, properties, profiled.data(), flags, given);
}

void get_queue_info(Invocation& invocation, cl_command_queue handle, cl_uint name, size_t& size,
                    void*& value, size_t*& size_needed) {
  Queue& queue = queue_of(handle);
  if (name == CL_QUEUE_REFERENCE_COUNT) {
    const Flusher::Pause pause;
    queue.pending.collect();
  }
  if (!queue.hides_profiling) return;
  if (name == CL_QUEUE_PROPERTIES_ARRAY) {
    answer_with_given_list(invocation, queue.given_properties, size, value, size_needed);
  } else if (name == CL_QUEUE_PROPERTIES && value != nullptr &&
             invocation.forward() == CL_SUCCESS) {
    adjust<cl_command_queue_properties>(
        value, [](auto flags) { return flags & ~CL_QUEUE_PROFILING_ENABLE; });
  }
}

void get_event_info(Invocation& invocation, cl_event event, cl_uint name, size_t /*size*/,
                    void* value, size_t* /*size_needed*/) {
  if (name != CL_EVENT_REFERENCE_COUNT || value == nullptr) return;
  const Flusher::Pause pause;
  if (invocation.forward() == CL_SUCCESS && queue_of_event(event).pending.holds(event)) {
    adjust<cl_uint>(value, [](cl_uint count) { return count - 1; });
  }
}

void get_profiling_info(Invocation& invocation, cl_event event, cl_uint /*name*/, size_t /*size*/,
                        void* /*value*/, size_t* /*size_needed*/) {
  if (queue_of_event(event).hides_profiling) invocation.set_result(CL_PROFILING_INFO_NOT_AVAILABLE);
}

}  // namespace xfertrace::opencl
