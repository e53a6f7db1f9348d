// A record that is read by code made for its message, from the descriptor.
//
// It takes only a record that is as the recorder writes it: its fields in the order of their
// numbers, so that one comparison with a constant finds each or passes it over, and its values
// within their limits.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <protozero/varint.hpp>
#include <span>
#include <utility>
#include <vector>

#include "decode/decoder.h"

namespace xfertrace {

// So many bytes beyond a record's end may be looked at.
inline constexpr size_t kQuickSlackBytes = 16;

// Returns false if the varint is too long.
[[gnu::always_inline]] inline bool take_varint(const char*& at, uint64_t& value) {
  value = static_cast<uint8_t>(*at++);
  if (value < 0x80) return true;
  uint64_t byte = static_cast<uint8_t>(*at++);
  value += (byte - 1) << 7U;
  for (unsigned shift = 14; byte >= 0x80; shift += 7) {
    if (shift > 63) return false;
    byte = static_cast<uint8_t>(*at++);
    value += (byte - 1) << shift;
  }
  return true;
}

// By field number.
using QuickLists = std::array<std::vector<int64_t>, 32>;

// Its fields are read as those of a `Table` are. It takes at most one nested message, which it
// leaves as bytes. Everything is inlined, so that the values stay in registers.
template <const std::string_view& kMessage>
class QuickRow {
 public:
  explicit QuickRow(QuickLists& lists) : lists_(lists) {}

  // Returns whether it takes the record.
  [[gnu::always_inline]] bool read(const Table& table, std::string_view bytes) {
    return read(table, bytes.data(), bytes.data() + bytes.size(), Indexes{});
  }

  // Makes it the table's last row, which the next one's deltas count from.
  [[gnu::always_inline]] void commit(Table& table) const { commit(table, Indexes{}); }

  [[gnu::always_inline]] int64_t operator[](auto field) const {
    return static_cast<int64_t>(numbers_[static_cast<size_t>(field)]);
  }
  [[nodiscard, gnu::always_inline]] std::span<const int64_t> list(auto field) const {
    if ((*this)[field] == 0) return {};
    return lists_[static_cast<size_t>(field)];
  }
  [[nodiscard]] std::string_view nested() const { return nested_; }

 private:
  static constexpr auto kMessageOf = &pb::FieldDescriptor::message;
  static constexpr const pb::FieldDescriptor* kFields =
      std::ranges::find(pb::kFields, kMessage, kMessageOf);
  using Indexes = std::make_index_sequence<std::ranges::count(pb::kFields, kMessage, kMessageOf)>;

  template <size_t... kIndex>
  [[gnu::always_inline]] bool read(const Table& table, const char* at, const char* end,
                                   std::index_sequence<kIndex...> /*indexes*/) {
    const bool is_whole = at == end || (take<kIndex>(at, end) || ...);
    return is_whole && at == end && is_intact_ && (settle<kIndex>(table) && ...);
  }

  template <size_t... kIndex>
  [[gnu::always_inline]] void commit(Table& table,
                                     std::index_sequence<kIndex...> /*indexes*/) const {
    (commit<kIndex>(table), ...);
  }

  // Takes the field if it comes next. Returns whether nothing is left to take.
  template <size_t kIndex>
  [[gnu::always_inline]] bool take(const char*& at, const char* end) {
    constexpr pb::FieldDescriptor kField = kFields[kIndex];
    static_assert(kField.type != "bytes" && kField.number < std::tuple_size_v<QuickLists>);
    using Key = std::conditional_t<(kField.number < 16), uint8_t, uint16_t>;
    constexpr unsigned kWireType = kField.repeated ? 2 : 0;
    constexpr Key kKey = kField.number << 3U | kWireType | (sizeof(Key) == 1 ? 0 : 0x100U);
    Key key = 0;
    std::memcpy(&key, at, sizeof key);
    if (key != kKey) return false;
    at += sizeof key;
    uint64_t& number = numbers_[kField.number];
    if (!take_varint(at, number)) return !(is_intact_ = false);
    if constexpr (kField.type.starts_with("sint")) number = protozero::decode_zigzag64(number);
    if constexpr (!kField.repeated && !is_delta(kField)) {
      if (!is_within_limits<kIndex>()) return !(is_intact_ = false);
    }
    if constexpr (kField.repeated) {
      if (at > end || number > static_cast<size_t>(end - at)) return !(is_intact_ = false);
      const std::string_view bytes(at, std::exchange(number, 1));
      at += bytes.size();
      if constexpr (is_message(kField.type)) {
        nested_ = bytes;
      } else if (!unpack(bytes, lists_[kField.number], validation::limits_of(kField).longest)) {
        return !(is_intact_ = false);
      }
    }
    return at >= end;
  }

  static bool unpack(std::string_view bytes, std::vector<int64_t>& list, size_t longest) {
    list.clear();
    const char* at = bytes.data();
    const char* const end = at + bytes.size();
    for (uint64_t item = 0; at < end; list.push_back(static_cast<int64_t>(item))) {
      if (!take_varint(at, item)) return false;
    }
    return at == end && list.size() <= longest;
  }

  template <size_t kIndex>
  [[nodiscard, gnu::always_inline]] bool is_within_limits() const {
    constexpr validation::Limits kLimits = validation::limits_of(kFields[kIndex]);
    static_assert(kLimits.lowest <= 0, "a field that is not there goes unchecked");
    const int64_t value = (*this)[kFields[kIndex].number];
    return value >= kLimits.lowest && value <= kLimits.highest;
  }

  // Makes a delta absolute. Returns whether that is within its limits.
  template <size_t kIndex>
  [[gnu::always_inline]] bool settle(const Table& table) {
    constexpr pb::FieldDescriptor kField = kFields[kIndex];
    if constexpr (is_delta(kField)) {
      numbers_[kField.number] += table.fields[kField.number].number;
      return is_within_limits<kIndex>();
    }
    return true;
  }

  template <size_t kIndex>
  [[gnu::always_inline]] void commit(Table& table) const {
    constexpr pb::FieldDescriptor kField = kFields[kIndex];
    if constexpr (is_delta(kField)) {
      Table::Field& field = table.fields[kField.number];
      field.base = field.number = numbers_[kField.number];
    }
  }

  // A list or a nested message has 1 if it is there.
  std::array<uint64_t, std::tuple_size_v<QuickLists>> numbers_{};
  QuickLists& lists_;
  std::string_view nested_;
  bool is_intact_ = true;
};

}  // namespace xfertrace
