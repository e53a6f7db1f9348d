#include "evidence/link.h"

#include <dlfcn.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "base/descriptor.h"
#include "linker/dlerror_guard.h"
#include "linker/real_symbols.h"
#include "record/writer.h"

namespace xfertrace {
namespace {

constexpr uint64_t kFirstInterval = 5 * kMillisecond;
constexpr uint64_t kLongestInterval = 2 * kSecond;

// These declarations match nvml.h, which a toolkit may lack. Each function returns 0 for success.
using Query = int (*)(void* device, unsigned* value);

struct PciInfo {
  std::array<char, 16> old_name;
  unsigned domain;
  unsigned bus;
  unsigned device;
  std::array<char, 40> rest;
};

struct Link {
  void* handle = nullptr;
  Query generation = nullptr;
  Query width = nullptr;
  event::LinkSample fixed;
  std::atomic<uint64_t> interval{kFirstInterval};
  // When the next sample is due, or 0 if the device is not watched.
  std::atomic<uint64_t> due{0};
};

struct Links {
  std::array<Link, 64> by_device;
};

Link* watched_link(uint32_t device) {
  Links* links = ProcessLocal<Links>::find();
  if (links == nullptr || device >= links->by_device.size()) return nullptr;
  return links->by_device[device].due != 0 ? &links->by_device[device] : nullptr;
}

template <class... Arguments>
bool call(void* library, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(real_dlsym()(library, name));
  return function != nullptr && function(arguments...) == 0;
}

std::string nvml_name(const std::string& uuid) {
  std::string name = "GPU";
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) name += '-';
    for (const unsigned shift : {4U, 0U})
      name += "0123456789abcdef"[static_cast<uint8_t>(uuid[i]) >> shift & 15U];
  }
  return name;
}

uint32_t node_plus_one_of(const PciInfo& pci) {
  if (access("/sys/devices/system/node/node1", F_OK) != 0) return 0;
  std::array<char, 80> text{};
  std::snprintf(text.data(), text.size(), "/sys/bus/pci/devices/%04x:%02x:%02x.0/numa_node",
                pci.domain, pci.bus, pci.device);
  const Descriptor file(text.data(), O_RDONLY);
  text = {};
  return read(file.number(), text.data(), text.size() - 1) > 0
             ? std::strtol(text.data(), nullptr, 10) + 1
             : 0;
}

bool connect(Link& link, const event::Device& device) {
  const DlerrorGuard guard;
  void* nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  // NVML counts its initialisations, so ours does not disturb the program's own nvmlInit and
  // nvmlShutdown.
  if (nvml == nullptr || !call(nvml, "nvmlInit_v2") ||
      !call(nvml, "nvmlDeviceGetHandleByUUID", nvml_name(device.uuid).c_str(), &link.handle)) {
    return false;
  }
  link.fixed.device = device.id.id;
  call(nvml, "nvmlDeviceGetMaxPcieLinkGeneration", link.handle, &link.fixed.best_generation);
  call(nvml, "nvmlDeviceGetMaxPcieLinkWidth", link.handle, &link.fixed.best_width);
  PciInfo pci{};
  if (call(nvml, "nvmlDeviceGetPciInfo_v3", link.handle, &pci))
    link.fixed.node_plus_one = node_plus_one_of(pci);
  link.generation =
      reinterpret_cast<Query>(real_dlsym()(nvml, "nvmlDeviceGetCurrPcieLinkGeneration"));
  link.width = reinterpret_cast<Query>(real_dlsym()(nvml, "nvmlDeviceGetCurrPcieLinkWidth"));
  return link.generation != nullptr && link.width != nullptr;
}

}  // namespace

void watch_link(const event::Device& device) {
  auto& links = ProcessLocal<Links>::get().by_device;
  if (device.id.id >= links.size() || device.uuid.empty() || device.shares_host_memory) return;
  const Uncancellable uncancellable;
  const uint64_t start = now();
  if (connect(links[device.id.id], device)) links[device.id.id].due = start;
  emit_stall(pb::Stall::Reason::LINK_QUERY, start);
}

void sample_link(uint32_t device, uint64_t time) {
  Link* link = watched_link(device);
  uint64_t due = link != nullptr ? link->due.load() : UINT64_MAX;
  if (time < due || !link->due.compare_exchange_strong(due, time + link->interval)) return;
  link->interval = std::min(2 * link->interval, kLongestInterval);
  const Uncancellable uncancellable;
  event::LinkSample sample = link->fixed;
  sample.time = now();
  if (link->generation(link->handle, &sample.generation) == 0 &&
      link->width(link->handle, &sample.width) == 0) {
    emit(sample);
  }
  emit_stall(pb::Stall::Reason::LINK_QUERY, sample.time);
}

uint32_t host_node_plus_one(uint32_t device, uintptr_t address) {
  const Link* link = watched_link(device);
  if (link == nullptr || link->fixed.node_plus_one == 0) return 0;
  // Without target nodes, move_pages moves nothing, and only reports where the page is.
  int node = -1;
  return syscall(SYS_move_pages, 0, 1, &address, nullptr, &node, 0) == 0 && node >= 0 ? node + 1
                                                                                      : 0;
}

}  // namespace xfertrace
