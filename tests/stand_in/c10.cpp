// Copies as PyTorch's C++ does, in one call from Python: through a temporary if the elements have
// gaps or change their type, and with an asynchronous copy and a wait. The recorder knows PyTorch's
// allocator by this library's name.
#include <cuda.h>
#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdlib>

namespace {

CUdeviceptr device() {
  static const CUdeviceptr kAddress = [] {
    CUdeviceptr address = 0;
    cuMemAlloc_v2(&address, size_t{1} << 24U);
    return address;
  }();
  return kAddress;
}

float* temporary(size_t count) {
  void* block = nullptr;
  if (posix_memalign(&block, 64, count * sizeof(float)) != 0) std::abort();
  return static_cast<float*>(block);
}

}  // namespace

// The elements are floats, or else doubles that become floats. `step` counts elements.
extern "C" void upload(void* /*tensor*/, const char* host, size_t count, size_t item_size,
                       size_t step, bool waits) {
  const CUdeviceptr target = device();
  float* packed = item_size != sizeof(float) || step != 1 ? temporary(count) : nullptr;
  for (size_t at = 0; packed != nullptr && at < count; ++at) {
    packed[at] = item_size == sizeof(float)
                     ? reinterpret_cast<const float*>(host)[at * step]
                     : static_cast<float>(reinterpret_cast<const double*>(host)[at * step]);
  }
  const void* source = packed != nullptr ? static_cast<const void*>(packed) : host;
  cuMemcpyHtoDAsync_v2(target, source, count * sizeof(float), nullptr);
  if (waits) cuStreamSynchronize(nullptr);
  std::free(packed);
}

// Takes a Python object, as PyTorch does, and frees nothing itself.
extern "C" void upload_buffer(void* object) {
  struct {
    void *start, *owner;
    size_t bytes;
    std::array<void*, 7> others;
  } buffer{};
  const auto get =
      reinterpret_cast<int (*)(void*, void*, int)>(dlsym(RTLD_DEFAULT, "PyObject_GetBuffer"));
  const auto release = reinterpret_cast<void (*)(void*)>(dlsym(RTLD_DEFAULT, "PyBuffer_Release"));
  if (get(object, &buffer, 0) != 0) std::abort();
  cuMemcpyHtoD_v2(device(), buffer.start, buffer.bytes);
  release(&buffer);
}

extern "C" void download_as_doubles(double* host, size_t count) {
  const CUdeviceptr source = device();
  float* floats = temporary(count);
  for (size_t at = 0; at < count; ++at) floats[at] = 0;
  cuMemcpyDtoHAsync_v2(floats, source, count * sizeof(float), nullptr);
  cuStreamSynchronize(nullptr);
  for (size_t at = 0; at < count; ++at) host[at] = floats[at];
  std::free(floats);
}

// These two stand for any functions of an extension that return and take an array.
constexpr size_t kArrayItems = size_t{1} << 16U;

extern "C" float* make_array() {
  float* array = temporary(kArrayItems);
  for (size_t at = 0; at < kArrayItems; ++at) array[at] = 1;
  return array;
}

extern "C" void upload_array(const float* array) {
  cuMemcpyHtoD_v2(device(), array, kArrayItems * sizeof(float));
}
