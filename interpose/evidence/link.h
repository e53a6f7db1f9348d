// The PCIe link and the NUMA node of NVIDIA's devices, from NVML.
#pragma once

#include <cstdint>

#include "record/events.h"

namespace xfertrace {

// As a device is defined. Without NVML, nothing is known of its link.
void watch_link(const event::Device& device);

// Just after a large copy was called: an idle link slows down by itself, so only that reading
// counts. It is taken at growing intervals.
void sample_link(uint32_t device, uint64_t time);

// The node of a page, plus one. 0 unless the device has a node too.
uint32_t host_node_plus_one(uint32_t device, uintptr_t address);

}  // namespace xfertrace
