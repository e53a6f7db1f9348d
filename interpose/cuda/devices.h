#pragma once

#include <cuda.h>

#include "record/events.h"

namespace xfertrace::cuda {

// Defines the device in the trace on first use.
DeviceId device_id(CUdevice ordinal);

// Returns the device of this thread's current context. Its id is 0 if there is no context.
DeviceId current_device();

// For the calls of CUDA 13 that take a context, where null means the current one.
DeviceId device_of(CUcontext context);

}  // namespace xfertrace::cuda
