// The library is also a layer of the OpenCL loader, which sees the calls of plugins that were
// loaded with RTLD_DEEPBIND and so bypass every preloaded symbol.
#include "loader/opencl_layer.h"

#include <CL/cl_layer.h>

#include <algorithm>
#include <cstring>

#include "loader/invocation.h"

namespace {

constexpr cl_uint kKnownEntries = sizeof(cl_icd_dispatch) / sizeof(void*);

cl_int answer(const void* data, size_t bytes, size_t room, void* value, size_t* size_needed) {
  if (value != nullptr && room < bytes) return CL_INVALID_VALUE;
  if (value != nullptr) std::memcpy(value, data, bytes);
  if (size_needed != nullptr) *size_needed = bytes;
  return CL_SUCCESS;
}

}  // namespace

extern "C" {

[[gnu::visibility("default")]] cl_int clGetLayerInfo(cl_layer_info param_name,
                                                     size_t param_value_size, void* param_value,
                                                     size_t* param_value_size_ret) {
  constexpr cl_layer_api_version kVersion = CL_LAYER_API_VERSION_100;
  constexpr std::string_view kName = "xfertrace";
  if (param_name == CL_LAYER_API_VERSION) {
    return answer(&kVersion, sizeof kVersion, param_value_size, param_value, param_value_size_ret);
  }
  if (param_name != CL_LAYER_NAME) return CL_INVALID_VALUE;
  return answer(kName.data(), kName.size() + 1, param_value_size, param_value,
                param_value_size_ret);
}

// Each OpenCL loader in the process gets its own dispatch table. It is never freed, because the
// loader keeps using it.
[[gnu::visibility("default")]] cl_int clInitLayer(cl_uint num_entries,
                                                  const cl_icd_dispatch* target_dispatch,
                                                  cl_uint* num_entries_ret,
                                                  const cl_icd_dispatch** layer_dispatch_ret) {
  if (target_dispatch == nullptr || num_entries_ret == nullptr || layer_dispatch_ret == nullptr) {
    return CL_INVALID_VALUE;
  }
  const xfertrace::InsideRecorder inside;
  auto* table = new (std::nothrow) cl_icd_dispatch{};
  if (table == nullptr) return CL_OUT_OF_HOST_MEMORY;
  *num_entries_ret = std::min(num_entries, kKnownEntries);
  std::memcpy(table, target_dispatch, *num_entries_ret * sizeof(void*));
  xfertrace::wrap_dispatch_table(*table);
  *layer_dispatch_ret = table;
  return CL_SUCCESS;
}

// Newer Khronos loaders call this in place of clInitLayer.
[[gnu::visibility("default")]] cl_int clInitLayerWithProperties(
    cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
    const cl_icd_dispatch** layer_dispatch_ret, const cl_properties* /*properties*/) {
  return clInitLayer(num_entries, target_dispatch, num_entries_ret, layer_dispatch_ret);
}

}  // extern "C"
