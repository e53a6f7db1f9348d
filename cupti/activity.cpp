#include "activity.h"

#include <atomic>

#include "graph_launches.h"
#include "record/names.h"
#include "record/writer.h"

namespace xfertrace::cupti {
namespace {

using Kind = pb::DeviceWork::Kind;

// Returns what to add to CUPTI's timestamps, which are on the wall clock, to get the trace's. CUPTI
// can be given another clock, but only once, and the program's own profiler may want to do that. So
// the offset is measured again for each buffer, from the quickest of five readings.
uint64_t offset_to_trace_clock(const Library& library) {
  uint64_t offset = 0;
  uint64_t tightest = UINT64_MAX;
  for (int attempt = 0; attempt < 5; ++attempt) {
    uint64_t theirs = 0;
    const uint64_t before = now();
    library.cuptiGetTimestamp(&theirs);
    const uint64_t spread = now() - before;
    if (spread >= tightest) continue;
    tightest = spread;
    offset = before + spread / 2 - theirs;
  }
  return offset;
}

Direction direction_of(uint8_t copy_kind) {
  switch (copy_kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA: return Direction::HtoD;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH: return Direction::DtoH;
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD: return Direction::DtoD;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH: return Direction::HtoH;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP: return Direction::PtoP;
    default: return Direction::NO_DIRECTION;
  }
}

template <class Record>
event::DeviceWork work_of(Kind kind, const Record& record, uint64_t offset) {
  event::DeviceWork work{.kind = kind,
                         .correlation = widen_correlation(record.correlationId),
                         .graph_node = record.graphNodeId};
  if (record.start != 0 && record.end >= record.start) {
    work.start = record.start + offset;
    work.duration = record.end - record.start;
  }
  return work;
}

template <class Record>
void write_copy(const Record& record, uint64_t offset) {
  event::DeviceWork work = work_of(Kind::COPY, record, offset);
  work.direction = direction_of(record.copyKind);
  work.bytes = record.bytes;
  emit(work);
}

// The casts use the record layouts of CUDA 12.0. Later versions, up to 13, only add fields at the
// end, and load_library() refuses any other version.
void write_record(const CUpti_Activity& record, uint64_t offset) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return write_copy(reinterpret_cast<const CUpti_ActivityMemcpy5&>(record), offset);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return write_copy(reinterpret_cast<const CUpti_ActivityMemcpyPtoP4&>(record), offset);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return emit(
          work_of(Kind::FILL, reinterpret_cast<const CUpti_ActivityMemset4&>(record), offset));
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
      const auto& kernel = reinterpret_cast<const CUpti_ActivityKernel9&>(record);
      event::DeviceWork work = work_of(Kind::KERNEL, kernel, offset);
      if (work.graph_node != 0 &&
          may_be_overwritten(work.correlation, work.start + work.duration)) {
        work.start = work.duration = 0;
      }
      if (kernel.name != nullptr) work.kernel = intern(kernel.name).id;
      work.blocks = static_cast<uint64_t>(kernel.gridX) * kernel.gridY * kernel.gridZ;
      return emit(work);
    }
    default: return;
  }
}

}  // namespace

uint64_t widen_correlation(uint32_t id) {
  static constinit std::atomic<uint64_t> recent{0};
  constexpr int32_t kUpdateEvery = 1 << 20;
  if (id == 0) return 0;
  const uint64_t base = recent.load(std::memory_order_relaxed);
  const auto ahead = static_cast<int32_t>(id - static_cast<uint32_t>(base));
  const uint64_t wide = base == 0 ? id : base + ahead;
  if (base == 0 || ahead > kUpdateEvery) recent.store(wide, std::memory_order_relaxed);
  return wide;
}

void write_activity(const Library& library, std::span<uint8_t> buffer) {
  const uint64_t offset = offset_to_trace_clock(library);
  CUpti_Activity* record = nullptr;
  while (!buffer.empty() && library.cuptiActivityGetNextRecord(buffer.data(), buffer.size(),
                                                               &record) == CUPTI_SUCCESS) {
    write_record(*record, offset);
  }
  size_t dropped = 0;
  library.cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
  if (dropped > 0) emit(event::Loss{pb::Loss::Kind::DEVICE_RECORDS, dropped});
}

}  // namespace xfertrace::cupti
