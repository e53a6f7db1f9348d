#pragma once

#include <CL/cl.h>

#include "opencl/device_clock.h"
#include "record/events.h"

namespace xfertrace::opencl {

struct Device {
  DeviceId id;
  bool shares_host_memory = false;
  DeviceClock clock;
};

// Defines the device in the trace on first use. Null gives a device with id 0.
Device& device_of(cl_device_id handle);

// Returns the context's device. Its id is 0 if the context has several.
DeviceId only_device_of(cl_context context);

}  // namespace xfertrace::opencl
