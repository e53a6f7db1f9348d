// A quick way through the records of which a trace has millions.
//
// It takes only a record that is as the recorder writes it: its fields in the order of their
// numbers, so that one comparison with a constant finds each or passes it over, and its values
// within their limits. Any other is left, untouched, to the decoder's general way.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <protozero/varint.hpp>
#include <utility>

#include "decoder.h"
#include "trace_fields.h"

namespace xfertrace {

namespace quick {

// It may look at so many bytes beyond a record's end.
inline constexpr size_t kSlackBytes = 16;

template <class Message>
inline constexpr std::string_view kNameOf;
template <>
inline constexpr std::string_view kNameOf<pb::Call> = "Call";
template <>
inline constexpr std::string_view kNameOf<pb::Copy> = "Copy";
template <>
inline constexpr std::string_view kNameOf<pb::Return> = "Return";
template <>
inline constexpr std::string_view kNameOf<pb::DeviceWork> = "DeviceWork";

// One that is too long leaves `at` far beyond any record's end.
[[gnu::always_inline]] inline uint64_t take_varint(const char*& at) {
  uint64_t value = static_cast<uint8_t>(*at++);
  if (value < 0x80) return value;
  for (unsigned shift = 7; shift < 64; shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(*at++);
    value += (byte - 1) << shift;
    if (byte < 0x80) return value;
  }
  at += framing::kLongestLength;
  return 0;
}

}  // namespace quick

// A record's fields, as `Table` gives them to an observer. It is meant to live in registers.
template <class Message>
class QuickRow {
 public:
  using Field = typename Message::Field;

  // Returns whether it takes the record. Nothing changes until `commit`.
  [[gnu::always_inline]] bool read(const Table& table, std::string_view bytes) {
    const char* at = bytes.data();
    const char* const end = at + bytes.size();
    bool is_sound = true;
    each_field([&]<pb::FieldDescriptor const & kField>() __attribute__((always_inline)) {
      return at < end && (take<kField>(at, end) || (is_sound = false));
    });
    each_field([&]<pb::FieldDescriptor const & kField>() __attribute__((always_inline)) {
      return is_sound = is_sound && settle<kField>(table);
    });
    return is_sound && at == end;
  }

  [[gnu::always_inline]] void commit(Table& table) const {
    each_field([&]<pb::FieldDescriptor const & kField>() __attribute__((always_inline)) {
      if constexpr (kField.name.ends_with(kDeltaSuffix)) {
        table.fields[kField.number].base = table.fields[kField.number].number =
            numbers_[kField.number];
      }
      return true;
    });
  }

  int64_t operator[](Field field) const {
    return static_cast<int64_t>(numbers_[static_cast<size_t>(field)]);
  }

 private:
  std::array<uint64_t, 32> numbers_{};
};

}  // namespace xfertrace
