// The fixed byte layout around the records. trace.proto says what the fields mean.
#pragma once

#define XXH_INLINE_ALL
#define XXH_NO_XXH3
#include <xxhash.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace xfertrace::framing {

inline constexpr uint32_t kFormatMajor = 1;
inline constexpr uint32_t kFormatMinor = 8;

inline constexpr std::string_view kMagic = "XFTRACE\n";
inline constexpr std::string_view kChunkMarker = "\xC7XFTCHK\x9E";

// Each offset is that of a field's value. Its one-byte tag stands just before it.
namespace file {
inline constexpr size_t kMagicAt = 1;
inline constexpr size_t kMajorAt = 10;
inline constexpr size_t kMinorAt = 15;
inline constexpr size_t kLostCallsAt = 20;
inline constexpr size_t kExitTimeAt = 29;
inline constexpr size_t kSizeAt = 38;
inline constexpr size_t kHeaderSize = 46;
}  // namespace file

// The size of a field's tag and its length, which is always written as a four-byte varint. The
// fixed width lets the length be written before the content is known, and be replaced in place.
inline constexpr size_t kLengthPrefixSize = 5;
inline constexpr size_t kLongestLength = (size_t{1} << 28) - 1;

namespace chunk {
inline constexpr size_t kMarkerAt = 6;
inline constexpr size_t kFirstCallAt = 15;
inline constexpr size_t kCommittedAt = 24;
inline constexpr size_t kSealAt = 29;
inline constexpr size_t kHeaderSize = 37;
}  // namespace chunk

inline uint64_t seal_of(std::string_view records, uint64_t first_call) {
  return XXH64(records.data(), records.size(), first_call) << 32U | records.size();
}

}  // namespace xfertrace::framing
