// A runtime that behaves as NVHPC's is documented to: it finds its tool by name, announces each
// transfer, and moves the data in pieces through a pinned buffer.
#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

namespace {

struct ProfileInfo {
  int event_type, valid_bytes, version, device_type, device_number, thread_id;
  ptrdiff_t async, async_queue;
  const char* src_file;
  const char* func_name;
  int line_no, end_line_no, func_line_no, func_end_line_no;
};

struct DataEventInfo {
  int event_type, valid_bytes, parent_construct, implicit;
  void* tool_info;
  const char* var_name;
  size_t bytes;
  const void* host_ptr;
  const void* device_ptr;
};

using Callback = void (*)(ProfileInfo*, DataEventInfo*, void*);
using Register = void (*)(int, Callback, int);

constexpr size_t kPiece = 1000;
std::array<std::vector<Callback>, 26> callbacks;
CUdeviceptr device;
void* pinned;

void start() {
  const Register add = [](int event, Callback callback, int) {
    callbacks.at(event).push_back(callback);
  };
  if (void* tool = dlsym(RTLD_DEFAULT, "acc_register_library")) {
    reinterpret_cast<void (*)(Register, Register, void*)>(tool)(add, nullptr, nullptr);
  }
  cuInit(0);
  cuMemAlloc(&device, kPiece);
  cuMemAllocHost(&pinned, kPiece);
}

}  // namespace

extern "C" void transfer(bool is_upload, const char* variable, size_t bytes, const char* function,
                         int line) {
  if (device == 0) start();
  ProfileInfo place{.valid_bytes = sizeof place,
                    .src_file = "/src/ocean.f90",
                    .func_name = function,
                    .line_no = line};
  DataEventInfo data{.valid_bytes = sizeof data, .var_name = variable, .bytes = bytes};
  const auto announce = [&](int event) {
    place.event_type = data.event_type = event;
    for (const Callback callback : callbacks.at(event)) callback(&place, &data, nullptr);
  };
  announce(is_upload ? 20 : 22);
  for (size_t piece = 0; (piece = std::min(bytes, kPiece)) > 0; bytes -= piece) {
    is_upload ? cuMemcpyHtoD(device, pinned, piece) : cuMemcpyDtoH(pinned, device, piece);
  }
  announce(is_upload ? 21 : 23);
}
