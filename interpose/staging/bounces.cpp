#include "staging/bounces.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/hash.h"
#include "base/safe_read.h"
#include "origin/pointer_search.h"
#include "record/live_names.h"
#include "record/window.h"
#include "staging/pieces.h"

namespace xfertrace::staging {
namespace {

// Of each kind, a thread remembers this many.
constexpr size_t kMostRemembered = 256;

// A range of a pinned block, of which `bytes_left` have not yet been linked to anything.
struct PinnedRange {
  uint64_t memory, address, bytes, bytes_left;

  [[nodiscard]] uint64_t overlap(uint64_t start, uint64_t size) const {
    const uint64_t low = std::max(address, start);
    return std::max(std::min(address + bytes, start + size), low) - low;
  }
};

// A few words from all over a range. A program that computes on a buffer between the host copy and
// the transfer has not staged anything, and this tells the two apart. The words are not recorded.
class Sample {
 public:
  explicit Sample(const PinnedRange& range) {
    for (size_t index = 0; index < words_.size(); ++index) {
      words_[index] = word_at(address_in(range, index));
    }
  }

  // For a range that the program may have freed since it last used it.
  static std::optional<Sample> if_readable(const PinnedRange& range) {
    const auto words = safe_read_each<kWords>([&](size_t at) { return address_in(range, at); });
    if (!words) return std::nullopt;
    Sample sample;
    sample.words_ = *words;
    return sample;
  }

  // It reads only within the given bytes, which the program is using, and so are known to exist.
  [[nodiscard]] bool still_holds(const PinnedRange& range, uint64_t start, uint64_t bytes) const {
    for (size_t index = 0; index < words_.size(); ++index) {
      const uint64_t address = address_in(range, index);
      const bool is_within = address >= start && address + sizeof(uint64_t) <= start + bytes;
      if (is_within && word_at(address) != words_[index]) return false;
    }
    return true;
  }

 private:
  static constexpr size_t kWords = 16;

  Sample() = default;

  static uint64_t address_in(const PinnedRange& range, size_t index) {
    return range.address + ((range.bytes - sizeof(uint64_t)) * index / (kWords - 1));
  }

  static uint64_t word_at(uint64_t address) {
    uint64_t word = 0;
    std::memcpy(&word, reinterpret_cast<const void*>(address), sizeof word);
    return word;
  }

  std::array<uint64_t, kWords> words_{};
};

struct Filled : PinnedRange {
  event::Staging staging;
  Sample sample;
};

struct Downloaded : PinnedRange {
  uint64_t call;
  // It is not known which of the thread's next waits completes an asynchronous download, so the
  // sample is taken again at each of the first few.
  int samples_left;
  std::optional<Sample> sample;
};

struct Bounces {
  std::vector<Filled> filled;
  std::vector<Downloaded> downloaded;
  GapDetector gap;

  // Between windows, any of the ranges may have been written unseen.
  void forget_if_stale() {
    if (!gap.reset()) return;
    filled.clear();
    downloaded.clear();
  }

  // What was there before is overwritten.
  template <class Range>
  void add(std::vector<Range>& ranges, const Range& fresh) {
    const auto is_spent = [&fresh](const PinnedRange& old) {
      return old.bytes_left == 0 || old.overlap(fresh.address, fresh.bytes) > 0;
    };
    std::erase_if(filled, is_spent);
    std::erase_if(downloaded, is_spent);
    if (ranges.size() == kMostRemembered) ranges.erase(ranges.begin());
    ranges.push_back(fresh);
  }
};

Bounces* find_bounces() {
  Bounces* bounces = ThreadLocal<Bounces>::find();
  if (bounces != nullptr) bounces->forget_if_stale();
  return bounces;
}

Bounces& get_bounces() {
  Bounces& bounces = ThreadLocal<Bounces>::get();
  bounces.forget_if_stale();
  return bounces;
}

// Returns the number that links a `Staging` to the search for its array's pointer, or 0.
uint32_t search_for_array(KnownStack& stack, uint64_t address, uint64_t bytes, bool is_source) {
  const uint64_t buffer = mix(mix(1, stack.id()), address);
  const uint32_t number = static_cast<uint32_t>(buffer >> 32U) | 1U;
  if (stack.is_marked_searched(buffer)) return number;
  if (!stack.has_searches_left() || !may_search(stack) || !stack.mark_searched(buffer)) return 0;
  using enum pb::PointerSearch::Side;
  const event::PointerSearch wanted{.side = is_source ? SOURCE : TARGET,
                                    .value = address,
                                    .staging = number,
                                    .copied_bytes = bytes};
  for (const auto& search : search_pointers(with_registers(stack), {wanted})) emit(search);
  return number;
}

event::Staging staging_of(const HostCopy& copy, uint64_t array) {
  KnownStack& stack = capture_stack();
  event::Staging staging{.kind = pb::Staging::Kind::BOUNCED,
                         .time = copy.start,
                         .duration = copy.end - copy.start,
                         .bytes = copy.bytes,
                         .stack = stack.id()};
  if (array != 0) {
    set_array(staging, array, 1);
    staging.search = search_for_array(stack, array, copy.bytes, array == copy.source);
  }
  return staging;
}

// Returns the share of a host copy that concerns the range from `start`. `pinned` is where that
// host copy began in the pinned block.
event::Staging share_of(event::Staging whole, uint64_t pinned, uint64_t start, uint64_t bytes) {
  const auto time_for = [rate = static_cast<double>(whole.duration) / whole.bytes](uint64_t part) {
    return static_cast<uint64_t>(rate * static_cast<double>(part));
  };
  const uint64_t offset = std::max(start, pinned) - pinned;
  whole.time += time_for(offset);
  whole.duration = time_for(bytes);
  whole.bytes = bytes;
  if (whole.address != 0) whole.address += offset;
  return whole;
}

// Returns whether the host copy emptied any download's memory.
bool note_emptying(Bounces& bounces, const HostCopy& copy) {
  const uint64_t block = pinned_block_at(copy.source);
  std::optional<event::Staging> whole;
  for (Downloaded& download : bounces.downloaded) {
    const uint64_t bytes = std::min(download.overlap(copy.source, copy.bytes), download.bytes_left);
    if (bytes == 0 || download.memory != block) continue;
    if (!download.sample || !download.sample->still_holds(download, copy.source, copy.bytes)) {
      continue;
    }
    if (!whole) whole = staging_of(copy, copy.target);
    event::Staging share = share_of(*whole, copy.source, download.address, bytes);
    share.call = download.call;
    emit(share);
    download.bytes_left -= bytes;
  }
  return whole.has_value();
}

}  // namespace

bool may_be_bounce(uint64_t target, uint64_t source) {
  return pinned_block_at(target) != 0 || pinned_block_at(source) != 0;
}

void note_host_copy(const HostCopy& copy) {
  Bounces& bounces = get_bounces();
  const uint64_t block = pinned_block_at(copy.target);
  if (copy.bytes < kLeastBytes || note_emptying(bounces, copy)) return;
  if (block == 0 || pinned_block_at(copy.target + copy.bytes - 1) != block) return;
  const PinnedRange range{block, copy.target, copy.bytes, copy.bytes};
  bounces.add(bounces.filled, Filled{range, staging_of(copy, copy.source), Sample(range)});
}

std::vector<event::Staging> take_pieces_of_upload(const HostSide& host) {
  std::vector<event::Staging> pieces;
  Bounces* bounces = find_bounces();
  if (bounces == nullptr || host.extent() != host.copy.bytes) return pieces;
  for (Filled& filled : bounces->filled) {
    const uint64_t bytes =
        std::min(filled.overlap(host.side.address, host.copy.bytes), filled.bytes_left);
    if (bytes == 0 || filled.memory != pinned_block_at(host.side.address)) continue;
    filled.bytes_left -= bytes;
    if (!filled.sample.still_holds(filled, host.side.address, host.copy.bytes)) continue;
    pieces.push_back(share_of(filled.staging, filled.address, host.side.address, bytes));
  }
  return pieces;
}

void note_download(const HostSide& host, uint64_t call, bool is_done) {
  const uint64_t block = pinned_block_at(host.side.address);
  if (block == 0 || host.extent() != host.copy.bytes) return;
  Bounces& bounces = get_bounces();
  const PinnedRange range{block, host.side.address, host.copy.bytes, host.copy.bytes};
  constexpr int kWaitsSampled = 4;
  bounces.add(bounces.downloaded, is_done ? Downloaded{range, call, 0, Sample(range)}
                                          : Downloaded{range, call, kWaitsSampled, std::nullopt});
}

void note_wait() {
  Bounces* bounces = find_bounces();
  if (bounces == nullptr) return;
  for (Downloaded& download : bounces->downloaded) {
    if (download.samples_left == 0 || download.bytes_left == 0) continue;
    --download.samples_left;
    download.sample = Sample::if_readable(download);
  }
}

}  // namespace xfertrace::staging
