// The PCIe link and the NUMA node of NVIDIA's devices, from NVML.
#pragma once

#include <cstdint>

#include "record/events.h"

namespace xfertrace {

// Looks up a newly defined device in NVML. Without NVML, nothing is recorded about its link.
void watch_link(const event::Device& device);

// Records the link's generation and width, at growing intervals. Call it just after a large copy:
// an idle link slows down to save power, so a reading at any other time would mislead.
void sample_link(uint32_t device, uint64_t time);

// Returns the NUMA node of a host page, plus one. It returns 0 if that or the device's node is
// unknown.
uint32_t host_node_plus_one(uint32_t device, uintptr_t address);

}  // namespace xfertrace
