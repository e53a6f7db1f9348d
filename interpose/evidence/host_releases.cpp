#include "evidence/host_releases.h"

#include "check/interface.h"
#include "evidence/host_side.h"
#include "linker/real_symbols.h"
#include "origin/stacks.h"
#include "record/guarded.h"
#include "record/known_memory.h"
#include "record/names.h"
#include "record/settings.h"
#include "record/window.h"
#include "record/writer.h"

namespace xfertrace {
namespace {

struct WatchedMemory : RangeMap<uint64_t> {};

std::optional<KnownMemory> pinned_in(uintptr_t address, size_t bytes) {
  const auto* all = ProcessLocal<RangeMap<KnownMemory>>::find();
  const auto known = all != nullptr ? all->find_range(address, bytes) : std::nullopt;
  const bool is_pinned = known && host_memory_of(known->value.kind) == HostMemory::PINNED;
  return is_pinned ? std::optional(known->value) : std::nullopt;
}

bool is_drivers(const void* caller) {
  const std::string_view file = file_name_in(library_of(caller));
  return file.starts_with("libcuda.") || file.starts_with("libnvidia-") ||
         file.starts_with("libpocl");
}

void check(const char* function, uintptr_t address, size_t bytes, size_t (*size_of)(void*),
           const void* caller) {
  // Look for pinned memory first. A block that the driver allocated is not part of the heap, so the
  // allocator must not be asked for its size.
  std::optional<KnownMemory> pinned = pinned_in(address, std::max<size_t>(bytes, 1));
  if (!pinned && bytes == 0) {
    bytes = size_of != nullptr ? std::max<size_t>(size_of(reinterpret_cast<void*>(address)), 1) : 1;
    pinned = pinned_in(address, bytes);
  }
  WatchedMemory* watched = ProcessLocal<WatchedMemory>::find();
  if (!pinned && (watched == nullptr || !watched->find_range(address, bytes))) return;
  if (is_drivers(caller)) return;
  if (!pinned) watched->erase(address, bytes);
  emit(event::HostRelease{now(), intern(function).id, capture_stack().id(), address, bytes,
                          pinned ? pinned->id : 0});
}

void watch_host_memory(const HostSide& host) {
  WatchedMemory& watched = ProcessLocal<WatchedMemory>::get();
  const auto known = watched.find_range(host.side.address);
  const uint64_t end = host.side.address + host.extent();
  if (known && known->end >= end) return;
  const uint64_t start = known ? known->start : host.side.address;
  watched.insert(start, end - start, 0);
}

}  // namespace

void watch_pending_copies(const event::Call& call, uint64_t id, Api api) {
  for (const event::Copy& copy : call.copies) {
    const std::optional<HostSide> host = host_side_of(copy);
    if (!host || !host->is_used_after_return(call, api)) continue;
    emit(event::PendingCopy{id, host->side.address});
    // Pinned memory needs no entry here, since check() finds it in known_memory().
    if (copy.host_memory == HostMemory::PAGEABLE) watch_host_memory(*host);
  }
}

}  // namespace xfertrace

void xfertrace_check_start_v1() { xfertrace::is_checking = true; }

void xfertrace_check_release_v1(const char* function, void* address, size_t bytes,
                                size_t (*size_of)(void*), const void* caller) {
  using namespace xfertrace;
  // Releases during a GPU call are the driver's own, so they are not the program's mistakes.
  if (ProcessLocal<TraceFile>::find() == nullptr || call_context.forwarding != nullptr) return;
  if (!is_window_open()) return;
  guarded_untimed([&] { check(function, address_of(address), bytes, size_of, caller); });
}
