#include "pjrt/transfers.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <mutex>

#include "base/hash.h"
#include "evidence/host_side.h"
#include "python/inspection.h"
#include "record/window.h"
#include "record/writer.h"
#include "staging/allocations.h"
#include "staging/pieces.h"

namespace xfertrace::pjrt {

struct Transfer {
  uint64_t number = 0;
  bool is_upload = false;
  // Of the array's first element.
  uint64_t address = 0;
  uint64_t item_size = 0;
  // For an upload, a hash of its first and last elements.
  uint64_t ends = 0;
  KnownStack* stack = nullptr;
  // Its `time` is that of the request, until the host copy is seen.
  event::Staging staging{};
  std::optional<staging::Span> conversion{};
  std::shared_ptr<python::LaterCall> inspected = std::make_shared<python::LaterCall>();

  // The mutex guards these, and `staging` while the transfer is in the list.
  uint64_t pinned_buffer = 0;
  bool is_claimed = false;
  bool is_direct = false;
};

namespace {

// Uploads to host memory make no copy, so their requests stay until newer ones push them out.
constexpr size_t kMostTransfers = 2048;

struct Transfers {
  std::mutex mutex;
  // The oldest comes first.
  std::deque<std::shared_ptr<Transfer>> open;
  GapDetector gap;

  // An earlier window's request may have had its copy unseen, and would take another's.
  std::unique_lock<std::mutex> lock_current() {
    std::unique_lock lock(mutex);
    if (gap.reset()) open.clear();
    return lock;
  }
};

uint64_t hash_of_ends(uint64_t first, uint64_t last, uint64_t item_size) {
  uint64_t hash = 0;
  for (const uint64_t address : {first, last}) {
    uint64_t word = 0;
    std::memcpy(&word, reinterpret_cast<const void*>(address), std::min(item_size, sizeof word));
    hash = mix(hash, word);
  }
  return hash;
}

std::shared_ptr<Transfer> new_transfer(uint64_t address, uint64_t bytes, uint64_t segments) {
  auto transfer = std::make_shared<Transfer>();
  transfer->number = next_id<Transfer>();
  transfer->address = address;
  transfer->stack = &capture_stack();
  using enum pb::Staging::Kind;
  transfer->staging = {
      .kind = segments > 1 ? PACKED : BOUNCED, .bytes = bytes, .stack = transfer->stack->id()};
  staging::set_array(transfer->staging, address, segments);
  return transfer;
}

uint64_t open(const std::shared_ptr<Transfer>& transfer, python::InspectionRequest request) {
  request.later_call = transfer->inspected;
  request.stack = transfer->stack->id();
  request.device_bytes = transfer->staging.bytes;
  python::request_inspection(request, captured_python_frames());
  transfer->staging.time = now();
  Transfers& transfers = ProcessLocal<Transfers>::get();
  const auto lock = transfers.lock_current();
  if (transfers.open.size() == kMostTransfers) transfers.open.pop_front();
  transfers.open.push_back(transfer);
  return transfer->number;
}

// An upload's ends tell it from the plugin's own, such as of a compiled constant. If transfers of
// one size still cannot be told apart, exchanging their copies changes little.
bool may_be_copied_by(const Transfer& transfer, const HostSide& host) {
  if (!transfer.is_upload) return true;
  if (transfer.pinned_buffer != 0 || host.copy.host_memory != HostMemory::PINNED) return false;
  const uint64_t last = host.side.address + host.copy.bytes - transfer.item_size;
  return pinned_block_at(last) != 0 &&
         hash_of_ends(host.side.address, last, transfer.item_size) == transfer.ends;
}

// The plugin gathers an array in a loop of its own. That began no earlier than the request, nor
// than this thread's last copy for another transfer.
void estimate_packing(event::Staging& staging) {
  static thread_local constinit uint64_t last_claim = 0;
  const uint64_t time = now();
  const uint64_t start = std::max(staging.time, std::exchange(last_claim, time));
  if (staging.kind != pb::Staging::Kind::PACKED) return;
  staging.time = start;
  staging.duration = time - start;
  staging.is_estimate = true;
}

}  // namespace

uint64_t request_upload(const python::Layout& layout, ElementType type) {
  const std::optional<python::Array> array = layout.array();
  if (!array) return 0;
  const uint64_t bytes = array->items * array->item_size;
  const auto conversion = staging::take_conversion_by_jax(layout.first, bytes);
  const auto transfer = new_transfer(layout.first, bytes, array->segments);
  if (array->segments > 1) transfer->staging.extent = array->extent;
  transfer->is_upload = true;
  transfer->item_size = layout.item_size;
  transfer->ends =
      hash_of_ends(layout.first, layout.address_of_item(array->items - 1), layout.item_size);
  transfer->conversion = conversion;
  python::InspectionRequest request{.host = array->address, .host_bytes = array->extent};
  using enum ElementType;
  const bool is_32_bits = type == kFloat32 || type == kInt32 || type == kUnsigned32;
  // The allocation for a small conversion is not followed, so any small array may be one.
  if (is_32_bits && (conversion || bytes < staging::kLeastBytes)) {
    auto narrowing = std::make_shared<const python::Narrowing>(layout, type == kFloat32);
    if (conversion || narrowing->is_telling()) request.narrowing = std::move(narrowing);
  }
  return open(transfer, request);
}

uint64_t request_download(uint64_t target, uint64_t bytes) {
  if (bytes == 0) return 0;
  // JAX has allocated the target, which is no conversion if the same call goes on to upload it.
  staging::take_conversion_by_jax(target, bytes);
  return open(new_transfer(target, bytes, 1), {.is_of_self = true});
}

void end_transfer(uint64_t number) {
  Transfers& transfers = ProcessLocal<Transfers>::get();
  const std::lock_guard lock(transfers.mutex);
  std::erase_if(transfers.open, [number](const auto& open) { return open->number == number; });
}

bool claim_host_copy(const staging::HostCopy& copy) {
  Transfers* transfers = ProcessLocal<Transfers>::find();
  if (transfers == nullptr) return false;
  const auto lock = transfers->lock_current();
  const auto found = std::ranges::find_if(transfers->open, [&copy](const auto& open) {
    return open->staging.bytes == copy.bytes && open->pinned_buffer == 0 &&
           open->address == (open->is_upload ? copy.source : copy.target);
  });
  if (found == transfers->open.end()) return false;
  Transfer& transfer = **found;
  event::Staging piece = transfer.staging;
  piece.time = copy.start;
  piece.duration = copy.end - copy.start;
  transfer.pinned_buffer = transfer.is_upload ? copy.target : copy.source;
  if (transfer.is_upload) {
    transfer.staging = piece;
  } else if (piece.call != 0) {
    // The download's first piece has accounted for its bytes.
    piece.bytes = 0;
    emit(piece);
  }
  return true;
}

std::shared_ptr<Transfer> claim_call(const event::Call& call) {
  Transfers* transfers = ProcessLocal<Transfers>::find();
  if (transfers == nullptr) return nullptr;
  const std::optional<HostSide> host = host_side_of(call);
  // Another library can copy as many bytes, from a thread of Python's.
  if (!host || (!is_in_request && !captured_python_frames().empty())) return nullptr;
  const auto lock = transfers->lock_current();
  const auto find = [&](const auto& test) {
    return std::ranges::find_if(transfers->open, [&](const auto& open) {
      return open->is_upload == host->is_upload() && open->staging.bytes == host->copy.bytes &&
             !open->is_claimed && test(*open);
    });
  };
  const uint64_t address = host->side.address;
  auto found = find([address](const Transfer& open) {
    return (open.pinned_buffer != 0 ? open.pinned_buffer : open.address) == address;
  });
  if (found == transfers->open.end()) {
    found = find([&host](const Transfer& open) { return may_be_copied_by(open, *host); });
  }
  if (found == transfers->open.end()) return nullptr;
  std::shared_ptr<Transfer> transfer = *found;
  transfer->is_claimed = true;
  transfer->is_direct = transfer->address == address;
  estimate_packing(transfer->staging);
  if (transfer->is_upload) transfers->open.erase(found);
  return transfer;
}

KnownStack& stack_of(const Transfer& transfer) { return *transfer.stack; }

void record_transfer(Transfer& transfer, uint64_t call) {
  transfer.inspected->set_call(call);
  std::unique_lock lock(ProcessLocal<Transfers>::get().mutex);
  transfer.staging.call = call;
  event::Staging piece = transfer.staging;
  lock.unlock();
  if (transfer.conversion) {
    // The program's own array is not known here, and so neither is its layout.
    piece.kind = pb::Staging::Kind::CONVERTED;
    piece.address = piece.segments = piece.extent = 0;
    event::Staging conversion = piece;
    conversion.time = transfer.conversion->start;
    conversion.duration = transfer.conversion->end - transfer.conversion->start;
    conversion.bytes = 0;
    emit(conversion);
  }
  if (transfer.conversion || !transfer.is_direct) emit(piece);
}

}  // namespace xfertrace::pjrt
