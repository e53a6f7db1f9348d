// The processor-specific instructions that speed up loops over many words, with portable fallbacks.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <emmintrin.h>
// Baseline x86-64 cannot compare 64-bit numbers side by side.
#define XFERTRACE_VECTORISED [[gnu::target_clones("avx2", "default")]]
#else
#define XFERTRACE_VECTORISED
#endif

namespace xfertrace {

// A bit for each of the eight words that differs.
inline uint64_t differences_in_eight(const int64_t* a, const int64_t* b) {
#ifdef __x86_64__
  // NOLINTBEGIN(portability-simd-intrinsics)
  const auto halves = [a, b](int at) {
    return _mm_cmpeq_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(a + at)),
                           _mm_loadu_si128(reinterpret_cast<const __m128i*>(b + at)));
  };
  const __m128i bytes =
      _mm_packs_epi16(_mm_packs_epi32(halves(0), halves(2)), _mm_packs_epi32(halves(4), halves(6)));
  const __m128i same = _mm_cmpeq_epi16(bytes, _mm_set1_epi8(-1));
  return _mm_movemask_epi8(_mm_packs_epi16(same, _mm_setzero_si128())) ^ 0xFFU;
  // NOLINTEND(portability-simd-intrinsics)
#else
  uint64_t bits = 0;
  for (unsigned at = 0; at < 8; ++at) bits |= uint64_t{a[at] != b[at]} << at;
  return bits;
#endif
}

// Copies with non-temporal stores, for words that another core reads next. If the two cores share
// no cache, an ordinary store has to fetch each line back from the other, which takes ten times as
// long.
[[gnu::always_inline]] inline void copy_non_temporal(const void* from, size_t words, void* to) {
#ifdef __x86_64__
#pragma GCC unroll 16
  for (size_t at = 0; at < words; ++at) {
    long long word = 0;
    std::memcpy(&word, static_cast<const long long*>(from) + at, sizeof word);
    _mm_stream_si64(static_cast<long long*>(to) + at, word);
  }
#else
  std::memcpy(to, from, words * sizeof(int64_t));
#endif
}

// Call this before telling another thread about the copied words.
inline void end_copies_non_temporal() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

}  // namespace xfertrace
