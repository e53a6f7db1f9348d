#pragma once

#include <cuda.h>

#include "record/events.h"

namespace xfertrace::cuda {

// Defines the device in the trace on first use.
DeviceId device_id(CUdevice ordinal);

// The device of this thread's context; id 0 without one.
DeviceId current_device();

// For the calls of CUDA 13 that take a context, where null means the current one.
DeviceId device_of(CUcontext context);

}  // namespace xfertrace::cuda
