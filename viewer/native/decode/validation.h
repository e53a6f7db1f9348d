// The limits of what a recorder can have written. A record that is well formed but beyond them
// counts as damage, so that later stages can add times and join on ids without checking them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "trace_descriptor.h"

namespace xfertrace::validation {

// In nanoseconds since boot, this is 73 years.
inline constexpr int64_t kLatestTime = int64_t{1} << 61U;
// The largest duration (two years), size or other amount that is summed.
inline constexpr int64_t kMostCount = int64_t{1} << 56U;
// This bounds memory, as a decoded row takes up to 120 times the bytes of its record.
inline constexpr int64_t kMostRowsInChunk = int64_t{1} << 21U;

struct Limits {
  int64_t lowest = INT64_MIN;
  int64_t highest = INT64_MAX;
  // The most items of a list, or bytes of a string.
  size_t longest = SIZE_MAX;
  // No value comes twice in a file.
  bool is_unique = false;
  // The limits hold only if the call succeeded, as a program may ask for anything.
  bool is_request = false;

  bool operator==(const Limits&) const = default;
};

// These leave the recorder room to grow: it keeps 128 frames of a stack, and follows few pointers.
inline constexpr size_t kMostFrames = 4096;
inline constexpr size_t kMostHops = 64;
inline constexpr size_t kMostDimensions = 1024;
inline constexpr size_t kMostItems = size_t{1} << 16U;

constexpr bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

constexpr Limits range_of(const pb::FieldDescriptor& field) {
  const std::string_view name = field.name;
  if (field.type == "uint32" || is_among(name, {"thread_delta", "stream_delta", "device_delta"})) {
    return {0, UINT32_MAX};
  }
  if (field.type == "sint32") return {INT32_MIN, INT32_MAX};
  // A device's clock can be far off. Such a time counts as missing, and not as damage.
  if (name == "start_delta") return {-kLatestTime, kLatestTime};
  if (is_among(name, {"time", "time_delta", "start_time"}) ||
      (is_among(field.message, {"Range", "Window"}) && is_among(name, {"start", "finish"}))) {
    return {0, kLatestTime};
  }
  if (name == "wall_time") return {0, INT64_MAX};
  if (is_among(name,
               {"bytes", "block_bytes", "duration", "delay", "off_processor", "count",
                "minor_faults", "major_faults", "voluntary_switches", "involuntary_switches"})) {
    return {.lowest = 0,
            .highest = kMostCount,
            .is_request = is_among(field.message, {"Call", "Copy"})};
  }
  return {};
}

constexpr size_t longest_of(const pb::FieldDescriptor& field) {
  if (field.message == "Stack") return kMostFrames;
  if (is_among(field.name, {"hops", "bounds"})) return kMostHops;
  if (is_among(field.name, {"items", "item_traits"})) return kMostItems;
  if (field.name.ends_with("_origin")) return 3;
  if (field.name == "shape") return kMostDimensions;
  return SIZE_MAX;
}

constexpr Limits limits_of(const pb::FieldDescriptor& field) {
  Limits limits = range_of(field);
  limits.longest = longest_of(field);
  // A reference of 0 means "none", and must meet no definition.
  if (field.name == "id") limits.lowest = 1;
  limits.is_unique = field.name == "id" || field.name == "call_delta";
  return limits;
}

// A paged bitmap. It is small for ids that lie close together, and fast for ids that come in order.
class IdSet {
 public:
  // Returns whether it is new.
  [[gnu::always_inline]] bool insert(uint64_t id) {
    if (id / kPageSize != page_number_) [[unlikely]]
      turn_to(id / kPageSize);
    uint64_t& word = (*page_)[id % kPageSize / 64];
    const uint64_t bit = uint64_t{1} << (id % 64);
    return (std::exchange(word, word | bit) & bit) == 0;
  }

  [[nodiscard]] bool meets(const IdSet& other) const {
    return std::ranges::any_of(pages_, [&other](const auto& own) {
      const auto same = other.pages_.find(own.first);
      const auto are_apart = [](uint64_t a, uint64_t b) { return (a & b) == 0; };
      return same != other.pages_.end() && !std::ranges::equal(own.second, same->second, are_apart);
    });
  }

 private:
  static constexpr size_t kPageSize = 512;
  using Page = std::array<uint64_t, kPageSize / 64>;

  [[gnu::noinline]] void turn_to(uint64_t page_number) {
    page_number_ = page_number;
    page_ = &pages_[page_number];
  }

  std::unordered_map<uint64_t, Page> pages_;
  Page* page_ = nullptr;
  uint64_t page_number_ = UINT64_MAX;
};

}  // namespace xfertrace::validation
