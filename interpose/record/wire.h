// Writes protobuf fields. protozero's own writer appends a byte at a time and moves each nested
// message, which is too slow for the hot path.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>
#include <span>
#include <string_view>
#include <vector>

namespace xfertrace {

class WireBuffer {
 public:
  WireBuffer() = default;
  WireBuffer(const WireBuffer&) = delete;
  WireBuffer& operator=(const WireBuffer&) = delete;

  void clear() { end_ = storage_.data(); }
  [[nodiscard]] std::string_view written() const { return {storage_.data(), size()}; }

  [[gnu::always_inline]] void put_number(uint32_t field, uint64_t value) {
    make_room(kLongestTag + kLongestVarint);
    end_ = varint(varint(end_, tag(field, protozero::pbf_wire_type::varint)), value);
  }

  // Writes a length-delimited field, whose content `fill` writes. One byte is set aside for the
  // length, and the content is moved only in the rare case that the length needs more.
  [[gnu::always_inline]] void put_nested(uint32_t field, const auto& fill) {
    make_room(kLongestTag + 1);
    end_ = varint(end_, tag(field, protozero::pbf_wire_type::length_delimited)) + 1;
    const size_t start = size();
    fill();
    if (const size_t length = size() - start; length < 0x80) [[likely]] {
      storage_[start - 1] = static_cast<char>(length);
    } else {
      put_long_length(start, length);
    }
  }

  void put_bytes(uint32_t field, std::string_view bytes) {
    put_nested(field, [&] {
      make_room(bytes.size());
      end_ = std::copy(bytes.begin(), bytes.end(), end_);
    });
  }

  void put_numbers(uint32_t field, std::span<const uint64_t> values) {
    put_nested(field, [&] {
      make_room(values.size() * kLongestVarint);
      for (const uint64_t value : values) end_ = varint(end_, value);
    });
  }

 private:
  static constexpr size_t kLongestTag = 5;
  static constexpr size_t kLongestVarint = 10;

  static constexpr uint64_t tag(uint32_t field, protozero::pbf_wire_type type) {
    return field << 3U | static_cast<uint32_t>(type);
  }

  [[gnu::always_inline]] static char* varint(char* at, uint64_t value) {
    return at + protozero::add_varint_to_buffer(at, value);
  }

  [[nodiscard]] size_t size() const { return end_ - storage_.data(); }

  [[gnu::always_inline]] void make_room(size_t bytes) {
    if (static_cast<size_t>(limit_ - end_) < bytes) [[unlikely]] {
      grow(bytes);
    }
  }

  [[gnu::noinline]] void grow(size_t bytes) {
    const size_t used = size();
    storage_.resize(2 * (used + bytes) + 256);
    end_ = storage_.data() + used;
    limit_ = storage_.data() + storage_.size();
  }

  [[gnu::noinline]] void put_long_length(size_t start, size_t length) {
    const size_t more = protozero::length_of_varint(length) - 1;
    make_room(more);
    std::memmove(&storage_[start + more], &storage_[start], length);
    varint(&storage_[start - 1], length);
    end_ += more;
  }

  std::vector<char> storage_;
  char* end_ = nullptr;
  char* limit_ = nullptr;
};

// Writes the fields of one message, leaving out those that have their default value.
template <class Message>
class Fields {
 public:
  using Field = Message::Field;

  explicit Fields(WireBuffer& buffer) : buffer_(buffer) {}

  template <class Number>
  [[gnu::always_inline]] void number(Field field, Number value) {
    if (value != Number{}) buffer_.put_number(id(field), static_cast<uint64_t>(value));
  }

  [[gnu::always_inline]] void signed_number(Field field, int64_t value) {
    number(field, protozero::encode_zigzag64(value));
  }

  [[gnu::always_inline]] void delta(Field field, uint64_t value, uint64_t& previous) {
    signed_number(field, static_cast<int64_t>(value - previous));
    previous = value;
  }

  void bytes(Field field, std::string_view text) {
    if (!text.empty()) buffer_.put_bytes(id(field), text);
  }

  void numbers(Field field, std::span<const uint64_t> values) {
    if (!values.empty()) buffer_.put_numbers(id(field), values);
  }

  template <class Child>
  [[gnu::always_inline]] void child(Field field, const auto& fill) {
    buffer_.put_nested(id(field), [&] {
      Fields<Child> fields(buffer_);
      fill(fields);
    });
  }

 private:
  static constexpr uint32_t id(Field field) { return static_cast<uint32_t>(field); }

  WireBuffer& buffer_;
};

}  // namespace xfertrace
