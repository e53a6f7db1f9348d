// The stand-in CUPTI. It serves one subscriber, and delivers its records when flushed. The name of
// the folder that it is loaded from can change its behaviour: in "outdated" it refuses the GPU, and
// in "clinging" it never detaches from the driver, like CUPTI 13.0.
#include "machine.h"
// clang-format on

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>
#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <set>

using namespace stand_in;

namespace {

union Record {
  CUpti_ActivityMemcpy6 copy;
  CUpti_ActivityMemcpyPtoP4 peer;
  CUpti_ActivityMemset4 fill;
  CUpti_ActivityKernel10 kernel;
};

struct State {
  CUpti_CallbackFunc callback = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks;
  std::set<CUpti_ActivityKind> kinds;
  std::vector<Record> records;
};

State& state() {
  static auto* const kState = new State();
  return *kState;
}

bool is_in_folder(const char* name) {
  Dl_info own{};
  return dladdr(reinterpret_cast<void*>(state), &own) != 0 &&
         std::strstr(own.dli_fname, name) != nullptr;
}

uint8_t copy_kind(const Work& work) {
  if (work.source < 0)
    return work.target < 0 ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOH : CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
  if (work.target < 0) return CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
  return work.source == work.target ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOD
                                    : CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
}

void describe(auto& record, CUpti_ActivityKind kind, const Work& work) {
  record.kind = kind;
  record.correlationId = work.correlation;
  record.graphNodeId = work.node;
  static const bool kHasNoTimes = std::getenv("STAND_IN_NO_TIMES") != nullptr;
  if (kHasNoTimes) return;
  record.start = work.start;
  record.end = work.start + work.duration;
}

void describe_copy(auto& record, CUpti_ActivityKind kind, const Work& work) {
  describe(record, kind, work);
  record.copyKind = copy_kind(work);
  record.bytes = work.bytes;
}

void on_work(const Work& work) {
  Record record;
  std::memset(&record, 0, sizeof record);
  if (work.kind == Work::Kind::kKernel) {
    describe(record.kernel, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, work);
    record.kernel.name = "stand_in_kernel";
    record.kernel.gridX = work.grid[0];
    record.kernel.gridY = work.grid[1];
    record.kernel.gridZ = work.grid[2];
  } else if (work.kind == Work::Kind::kFill) {
    describe(record.fill, CUPTI_ACTIVITY_KIND_MEMSET, work);
  } else if (copy_kind(work) == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP) {
    describe_copy(record.peer, CUPTI_ACTIVITY_KIND_MEMCPY2, work);
  } else {
    describe_copy(record.copy, CUPTI_ACTIVITY_KIND_MEMCPY, work);
  }
  if (state().kinds.contains(record.copy.kind)) state().records.push_back(record);
}

void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (state().callbacks.contains({domain, id})) state().callback(nullptr, domain, id, data);
}

// One function stands for each family. Its callback's id is its position, from 1.
constexpr std::array kFunctions = {"cuMemcpy", "cuLaunchKernel", "cuGraphLaunch"};

void on_call(uint32_t correlation, const Work& first) {
  CUpti_CallbackData data{};
  data.correlationId = correlation;
  const CUpti_CallbackId own = first.kind == Work::Kind::kCopy ? 1 : 2;
  notify(CUPTI_CB_DOMAIN_DRIVER_API, first.node != 0 ? 3 : own, &data);
}

void on_clone(CUgraphNode original, CUgraphNode clone) {
  CUpti_GraphData graph{.node = clone, .originalNode = original};
  const CUpti_ResourceData resource{.resourceDescriptor = &graph};
  notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, &resource);
}

CUptiResult take_driver() {
  if (std::getenv("STAND_IN_NO_PRIVILEGES") != nullptr) return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
  const std::lock_guard lock(machine().mutex);
  if (machine().profiler != nullptr && machine().profiler != &state()) {
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  machine().profiler = &state();
  machine().listener = {on_call, on_work, on_clone};
  return CUPTI_SUCCESS;
}

}  // namespace

CUptiResult cuptiFinalize() {
  const std::lock_guard lock(machine().mutex);
  state() = {};
  if (machine().profiler != &state() || is_in_folder("/clinging/")) return CUPTI_SUCCESS;
  machine().profiler = nullptr;
  machine().listener = {};
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t* version) {
  const char* wanted = std::getenv("STAND_IN_CUPTI_VERSION");
  *version = wanted != nullptr ? std::strtoul(wanted, nullptr, 10) : CUPTI_API_VERSION;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  *text = result == CUPTI_ERROR_INVALID_DEVICE ? "CUPTI_ERROR_INVALID_DEVICE"
                                               : "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* time) {
  *time = time_now();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void*) {
  if (const CUptiResult result = take_driver()) return result;
  if (state().callback != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  const std::lock_guard lock(machine().mutex);
  state().callback = callback;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
  const std::lock_guard lock(machine().mutex);
  state().callback = nullptr;
  state().callbacks.clear();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain, uint32_t id, const char** name) {
  if (id == 0 || id > kFunctions.size()) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = kFunctions.at(id - 1);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t is_enabled, CUpti_SubscriberHandle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const std::lock_guard lock(machine().mutex);
  if (is_enabled != 0) {
    state().callbacks.emplace(domain, id);
  } else {
    state().callbacks.erase({domain, id});
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) {
  *id = node->id;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  state().request = request;
  state().complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (const CUptiResult result = take_driver()) return result;
  if (is_in_folder("/outdated/")) return CUPTI_ERROR_INVALID_DEVICE;
  const std::lock_guard lock(machine().mutex);
  state().kinds.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  const std::lock_guard lock(machine().mutex);
  state().kinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t) {
  std::vector<Record> records;
  {
    const std::lock_guard lock(machine().mutex);
    records.swap(state().records);
  }
  for (size_t done = 0; done < records.size();) {
    uint8_t* buffer = nullptr;
    size_t size = 0;
    size_t most = 0;
    state().request(&buffer, &size, &most);
    const size_t count = std::min(records.size() - done, size / sizeof(Record));
    std::memcpy(buffer, &records[done], count * sizeof(Record));
    state().complete(nullptr, 0, buffer, size, count * sizeof(Record));
    done += count;
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t used, CUpti_Activity** record) {
  uint8_t* next =
      *record != nullptr ? reinterpret_cast<uint8_t*>(*record) + sizeof(Record) : buffer;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return next < buffer + used ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  *dropped = std::getenv("STAND_IN_DROPS") != nullptr ? 3 : 0;
  return CUPTI_SUCCESS;
}
