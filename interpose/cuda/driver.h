// The driver functions that the recorder calls for itself. None of them waits, makes a context or
// adds work to a stream.
#pragma once

#include <cuda.h>

#include "linker/real_symbols.h"

namespace xfertrace::cuda::driver {

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is being declared
#define XFERTRACE_CUDA_QUERY(variable, symbol) \
  inline constinit DriverFunction<decltype(&(symbol))> variable { #symbol, CUDA_ERROR_NOT_FOUND }
// NOLINTEND(bugprone-macro-parentheses)

XFERTRACE_CUDA_QUERY(allocation_properties, cuMemGetAllocationPropertiesFromHandle);
XFERTRACE_CUDA_QUERY(array_descriptor, cuArray3DGetDescriptor_v2);
XFERTRACE_CUDA_QUERY(child_graph, cuGraphChildGraphNodeGetGraph);
XFERTRACE_CUDA_QUERY(context_device, cuCtxGetDevice_v2);
XFERTRACE_CUDA_QUERY(copy_node_parameters, cuGraphMemcpyNodeGetParams);
XFERTRACE_CUDA_QUERY(current_device, cuCtxGetDevice);
XFERTRACE_CUDA_QUERY(device_attribute, cuDeviceGetAttribute);
XFERTRACE_CUDA_QUERY(device_memory, cuDeviceTotalMem_v2);
XFERTRACE_CUDA_QUERY(device_name, cuDeviceGetName);
XFERTRACE_CUDA_QUERY(device_uuid, cuDeviceGetUuid_v2);
XFERTRACE_CUDA_QUERY(error_name, cuGetErrorName);
XFERTRACE_CUDA_QUERY(graph_nodes, cuGraphGetNodes);
XFERTRACE_CUDA_QUERY(is_capturing, cuStreamIsCapturing);
XFERTRACE_CUDA_QUERY(node_type, cuGraphNodeGetType);
XFERTRACE_CUDA_QUERY(pointer_attributes, cuPointerGetAttributes);
XFERTRACE_CUDA_QUERY(primary_context_state, cuDevicePrimaryCtxGetState);

#undef XFERTRACE_CUDA_QUERY

}  // namespace xfertrace::cuda::driver
