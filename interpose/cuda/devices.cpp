#include "cuda/devices.h"

#include <array>
#include <atomic>

#include "cuda/driver.h"
#include "evidence/link.h"
#include "record/writer.h"

namespace xfertrace::cuda {
namespace {

struct DeviceIds {
  std::array<std::atomic<uint32_t>, 256> by_ordinal{};
};

void define(DeviceId id) {
  const auto device = static_cast<CUdevice>(id.ordinal);
  event::Device record{.id = id, .api = Api::CUDA};
  std::array<char, 256> name{};
  driver::device_name(name.data(), name.size() - 1, device);
  record.name = name.data();
  CUuuid uuid{};
  if (driver::device_uuid(&uuid, device) == CUDA_SUCCESS) {
    record.uuid.assign(std::begin(uuid.bytes), std::end(uuid.bytes));
  }
  driver::device_memory(&record.memory_bytes, device);
  int processors = 0;
  driver::device_attribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  record.processors = static_cast<uint32_t>(processors);
  emit(record);
  watch_link(record);
}

}  // namespace

DeviceId device_id(CUdevice ordinal) {
  auto& ids = ProcessLocal<DeviceIds>::get().by_ordinal;
  const auto index = static_cast<uint32_t>(ordinal);
  if (index >= ids.size()) return {};
  uint32_t id = ids[index].load(std::memory_order_relaxed);
  if (id == 0) [[unlikely]] {
    const auto fresh = static_cast<uint32_t>(next_id<event::Device>());
    if (ids[index].compare_exchange_strong(id, fresh)) define({id = fresh, index});
  }
  return {id, index};
}

DeviceId current_device() {
  CUdevice ordinal = 0;
  return driver::current_device(&ordinal) == CUDA_SUCCESS ? device_id(ordinal) : DeviceId{};
}

DeviceId device_of(CUcontext context) {
  if (context == nullptr) return current_device();
  CUdevice ordinal = 0;
  return driver::context_device(&ordinal, context) == CUDA_SUCCESS ? device_id(ordinal)
                                                                   : DeviceId{};
}

}  // namespace xfertrace::cuda
