// Delta encoding for records, most of whose words are the same as in the record before.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "storage/vectors.h"
#include "storage/words.h"

namespace xfertrace {

static_assert(std::endian::native == std::endian::little);

// It holds the record that was last packed or unpacked, and zeros at first. Each 64 words are
// encoded as a byte with the length of their mask and whether more words follow, then the mask of
// the words that changed, then their changes. A change takes two bytes if it fits, and otherwise
// two zero bytes and eight more. A record's length is not stored, so its own words must tell it.
class Packer {
 public:
  // The room that a packed record needs, with the bytes beyond its end that packing and unpacking
  // may touch.
  static size_t most_bytes(size_t words) { return (11 * words) + 16; }

  // Both return the end of the bytes.
  char* pack(Words record, char* out) {
    if (words_.size() < record.size()) [[unlikely]]
      words_.resize(record.size());
    int64_t* last = words_.data();
    for (; record.size() > 64; record = record.subspan(64), last += 64) {
      out = pack_group(record.first(64), last, kMoreFollow, out);
    }
    return pack_group(record, last, 0, out);
  }

  // The record must be no longer than one that was packed here, or than `reset` was told.
  const char* unpack(const char* in) {
    for (int64_t* words = words_.data();; words += 64) {
      const uint8_t head = *in++;
      const size_t mask_bytes = head % kMoreFollow;
      uint64_t changed = load<uint64_t>(in) & kLowBytes[mask_bytes];
      for (in += mask_bytes; changed != 0; changed &= changed - 1) {
        int64_t change = load<int16_t>(in);
        in += sizeof(int16_t);
        if (change == 0) [[unlikely]] {
          change = load<int64_t>(in);
          in += sizeof change;
        }
        words[static_cast<unsigned>(std::countr_zero(changed))] += change;
      }
      if (head < kMoreFollow) return in;
    }
  }

  void reset() { std::ranges::fill(words_, 0); }
  void reset(size_t words) { words_.assign(words, 0); }
  [[nodiscard]] const int64_t* words() const { return words_.data(); }

 private:
  static constexpr uint8_t kMoreFollow = 16;
  static constexpr auto kLowBytes = [] {
    std::array<uint64_t, 9> masks{};
    for (size_t bytes = 1; bytes <= 8; ++bytes) masks[bytes] = UINT64_MAX >> (64 - (8 * bytes));
    return masks;
  }();

  template <class Number>
  static Number load(const char* at) {
    Number number{};
    std::memcpy(&number, at, sizeof number);
    return number;
  }

  static char* store(auto number, char* at) {
    std::memcpy(at, &number, sizeof number);
    return at + sizeof number;
  }

  // A bit for each word that differs.
  static uint64_t differences(Words a, const int64_t* b) {
    uint64_t bits = 0;
    if (a.size() < 8) {
      for (size_t at = 0; at < a.size(); ++at) bits |= uint64_t{a[at] != b[at]} << at;
      return bits;
    }
    const size_t last = a.size() - 8;
    for (size_t at = 0; at < last; at += 8) bits |= differences_in_eight(&a[at], b + at) << at;
    return bits | differences_in_eight(&a[last], b + last) << last;
  }

  static char* pack_group(Words words, int64_t* last, uint8_t more, char* out) {
    uint64_t changed = differences(words, last);
    const size_t mask_bytes = (words.size() + 7) / 8;
    *out++ = static_cast<char>(mask_bytes | more);
    store(changed, out);
    for (out += mask_bytes; changed != 0; changed &= changed - 1) {
      const unsigned index = std::countr_zero(changed);
      const int64_t change = words[index] - std::exchange(last[index], words[index]);
      if (change == static_cast<int16_t>(change)) [[likely]] {
        out = store(static_cast<int16_t>(change), out);
      } else {
        out = store(change, store(int16_t{0}, out));
      }
    }
    return out;
  }

  std::vector<int64_t> words_;
};

}  // namespace xfertrace
