// An OpenCL device of 64 MiB that fails as NVIDIA's does: late. Making a buffer always succeeds. A
// lack of memory, or a kernel that was given a null buffer, shows at the next read.
#include <CL/cl.h>

#include <cstring>

struct _cl_mem {
  size_t bytes;
};

struct _cl_kernel {
  const char* name;
  cl_mem argument;
};

struct _cl_event {
  int references;
};

namespace {

constexpr cl_ulong kMemory = cl_ulong{64} << 20U;
cl_ulong allocated = 0;
bool has_faulted = false;

template <class Handle>
Handle anything(cl_int* status = nullptr) {
  static char object;
  if (status != nullptr) *status = CL_SUCCESS;
  return reinterpret_cast<Handle>(&object);
}

cl_int answer(const void* value, size_t bytes, void* into, size_t* size) {
  if (into != nullptr) std::memcpy(into, value, bytes);
  if (size != nullptr) *size = bytes;
  return CL_SUCCESS;
}

cl_int answer(cl_ulong value, size_t room, void* into) {
  return answer(&value, room, into, nullptr);
}

cl_int enqueued(cl_event* event) {
  if (event != nullptr) *event = new _cl_event{1};
  return CL_SUCCESS;
}

}  // namespace

cl_int clGetPlatformIDs(cl_uint, cl_platform_id* platform, cl_uint*) {
  *platform = anything<cl_platform_id>();
  return CL_SUCCESS;
}

cl_int clGetDeviceIDs(cl_platform_id, cl_device_type, cl_uint, cl_device_id* device, cl_uint*) {
  *device = anything<cl_device_id>();
  return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id, cl_device_info name, size_t room, void* into, size_t* size) {
  switch (name) {
    case CL_DEVICE_NAME: return answer("Small", sizeof "Small", into, size);
    case CL_DEVICE_GLOBAL_MEM_SIZE: return answer(kMemory, room, into);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return answer(kMemory / 4, room, into);
    default: return CL_INVALID_VALUE;
  }
}

cl_context clCreateContext(const cl_context_properties*, cl_uint, const cl_device_id*,
                           void (*)(const char*, const void*, size_t, void*), void*,
                           cl_int* status) {
  return anything<cl_context>(status);
}

cl_int clGetContextInfo(cl_context, cl_context_info name, size_t room, void* into, size_t*) {
  return answer(name == CL_CONTEXT_NUM_DEVICES ? 1 : anything<cl_ulong>(), room, into);
}

cl_command_queue clCreateCommandQueue(cl_context, cl_device_id, cl_command_queue_properties,
                                      cl_int* status) {
  return anything<cl_command_queue>(status);
}

cl_program clCreateProgramWithSource(cl_context, cl_uint, const char**, const size_t*,
                                     cl_int* status) {
  return anything<cl_program>(status);
}

cl_int clBuildProgram(cl_program, cl_uint, const cl_device_id*, const char*,
                      void (*)(cl_program, void*), void*) {
  return CL_SUCCESS;
}

cl_kernel clCreateKernel(cl_program, const char* name, cl_int*) {
  return new _cl_kernel{name, nullptr};
}

cl_int clGetKernelInfo(cl_kernel kernel, cl_kernel_info, size_t, void* into, size_t* size) {
  return answer(kernel->name, std::strlen(kernel->name) + 1, into, size);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint, size_t, const void* value) {
  kernel->argument = *static_cast<const cl_mem*>(value);
  return CL_SUCCESS;
}

cl_mem clCreateBuffer(cl_context, cl_mem_flags, size_t bytes, void*, cl_int*) {
  allocated += bytes;
  return new _cl_mem{bytes};
}

cl_int clReleaseMemObject(cl_mem buffer) {
  allocated -= buffer->bytes;
  delete buffer;
  return CL_SUCCESS;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue, cl_kernel kernel, cl_uint, const size_t*,
                              const size_t*, const size_t*, cl_uint, const cl_event*,
                              cl_event* event) {
  has_faulted = has_faulted || kernel->argument == nullptr;
  return enqueued(event);
}

cl_int clEnqueueReadBuffer(cl_command_queue, cl_mem, cl_bool, size_t, size_t, void*, cl_uint,
                           const cl_event*, cl_event* event) {
  return has_faulted || allocated > kMemory ? CL_OUT_OF_RESOURCES : enqueued(event);
}

cl_int clRetainEvent(cl_event event) {
  ++event->references;
  return CL_SUCCESS;
}

cl_int clReleaseEvent(cl_event event) {
  if (--event->references == 0) delete event;
  return CL_SUCCESS;
}
