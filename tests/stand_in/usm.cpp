// Adds Intel's USM extension to a driver that has shared virtual memory, such as PoCL. It is
// preloaded after the recorder, and calls the loader directly, so its own calls are not recorded.
#include <CL/cl_ext.h>
#include <dlfcn.h>

#include <map>
#include <set>
#include <string>

#define NEXT(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

namespace {

std::set<void*>& blocks() {
  static std::set<void*> all;
  return all;
}

void* allocate_host(cl_context context, const cl_mem_properties_intel* /*properties*/, size_t bytes,
                    cl_uint alignment, cl_int* status) {
  void* block =
      bytes != 0 ? NEXT(clSVMAlloc)(context, CL_MEM_READ_WRITE, bytes, alignment) : nullptr;
  if (status != nullptr) *status = block != nullptr ? CL_SUCCESS : CL_INVALID_BUFFER_SIZE;
  blocks().insert(block);
  return block;
}

void* allocate(cl_context context, cl_device_id /*device*/,
               const cl_mem_properties_intel* properties, size_t bytes, cl_uint alignment,
               cl_int* status) {
  return allocate_host(context, properties, bytes, alignment, status);
}

cl_int release(cl_context context, void* block) {
  if (blocks().erase(block) == 0) return CL_INVALID_VALUE;
  NEXT(clSVMFree)(context, block);
  return CL_SUCCESS;
}

cl_int set(cl_command_queue queue, void* target, cl_int value, size_t bytes, cl_uint count,
           const cl_event* waits, cl_event* event) {
  return NEXT(clEnqueueSVMMemFill)(queue, target, &value, 1, bytes, count, waits, event);
}

cl_int migrate(cl_command_queue queue, const void* /*block*/, size_t /*bytes*/,
               cl_mem_migration_flags /*flags*/, cl_uint count, const cl_event* waits,
               cl_event* event) {
  return NEXT(clEnqueueMarkerWithWaitList)(queue, count, waits, event);
}

}  // namespace

void* clGetExtensionFunctionAddressForPlatform(cl_platform_id /*platform*/, const char* func_name) {
  const std::map<std::string, void*> functions = {
      {"clHostMemAllocINTEL", reinterpret_cast<void*>(allocate_host)},
      {"clDeviceMemAllocINTEL", reinterpret_cast<void*>(allocate)},
      {"clSharedMemAllocINTEL", reinterpret_cast<void*>(allocate)},
      {"clMemFreeINTEL", reinterpret_cast<void*>(release)},
      {"clMemBlockingFreeINTEL", reinterpret_cast<void*>(release)},
      {"clEnqueueMemcpyINTEL", dlsym(RTLD_NEXT, "clEnqueueSVMMemcpy")},
      {"clEnqueueMemFillINTEL", dlsym(RTLD_NEXT, "clEnqueueSVMMemFill")},
      {"clEnqueueMemsetINTEL", reinterpret_cast<void*>(set)},
      {"clEnqueueMigrateMemINTEL", reinterpret_cast<void*>(migrate)}};
  const auto found = functions.find(func_name);
  return found != functions.end() ? found->second : nullptr;
}
