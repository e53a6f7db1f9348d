#include "opencl/devices.h"

#include <CL/cl_ext.h>

#include <map>
#include <mutex>

#include "evidence/link.h"
#include "opencl/driver.h"
#include "record/writer.h"

namespace xfertrace::opencl {
namespace {

struct Devices {
  std::mutex mutex;
  std::map<cl_device_id, Device> by_handle;
  Device unknown;
};

event::Device describe(cl_device_id handle) {
  const auto type = query<cl_device_type>(driver::device_info, handle, CL_DEVICE_TYPE);
  event::Device record{
      .api = Api::OpenCL,
      .name = query_text(driver::device_info, handle, CL_DEVICE_NAME),
      .memory_bytes = query<cl_ulong>(driver::device_info, handle, CL_DEVICE_GLOBAL_MEM_SIZE),
      .shares_host_memory =
          (type & CL_DEVICE_TYPE_CPU) != 0 ||
          query<cl_bool>(driver::device_info, handle, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
      .largest_allocation =
          query<cl_ulong>(driver::device_info, handle, CL_DEVICE_MAX_MEM_ALLOC_SIZE)};
  const std::string extensions = query_text(driver::device_info, handle, CL_DEVICE_EXTENSIONS);
  if (extensions.find("cl_khr_device_uuid") != std::string::npos) {
    using Uuid = std::array<char, CL_UUID_SIZE_KHR>;
    const auto uuid = query<Uuid>(driver::device_info, handle, CL_DEVICE_UUID_KHR);
    record.uuid.assign(uuid.begin(), uuid.end());
  }
  return record;
}

}  // namespace

Device& device_of(cl_device_id handle) {
  Devices& devices = ProcessLocal<Devices>::get();
  if (handle == nullptr) return devices.unknown;
  std::unique_lock lock(devices.mutex);
  if (devices.by_handle.contains(handle)) return devices.by_handle[handle];
  lock.unlock();
  event::Device record = describe(handle);
  lock.lock();
  const auto [entry, is_new] = devices.by_handle.try_emplace(handle);
  Device& device = entry->second;
  if (is_new) {
    record.id = device.id = {static_cast<uint32_t>(next_id<event::Device>()),
                             static_cast<uint32_t>(devices.by_handle.size() - 1)};
    device.shares_host_memory = record.shares_host_memory;
    emit(record);
    lock.unlock();
    constexpr cl_uint kNvidia = 0x10DE;
    if (query<cl_uint>(driver::device_info, handle, CL_DEVICE_VENDOR_ID) == kNvidia)
      watch_link(record);
  }
  return device;
}

DeviceId only_device_of(cl_context context) {
  if (query<cl_uint>(driver::context_info, context, CL_CONTEXT_NUM_DEVICES) != 1) return {};
  return device_of(query<cl_device_id>(driver::context_info, context, CL_CONTEXT_DEVICES)).id;
}

}  // namespace xfertrace::opencl
