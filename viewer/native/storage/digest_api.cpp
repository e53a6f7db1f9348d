// The cache's checksum. A long trace is hashed before every command, and SHA-256 would be too slow.
#define XXH_INLINE_ALL
#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <cerrno>
#include <cstddef>

// XXH3 of 128 bits, from where the file is to its end. Returns 0, or an errno.
extern "C" [[gnu::visibility("default")]] int xft_digest(int descriptor,
                                                         XXH128_canonical_t* digest) {
  XXH3_state_t state;
  XXH3_INITSTATE(&state);
  XXH3_128bits_reset(&state);
  std::array<char, size_t{64} << 10U> block;
  while (const ssize_t size = read(descriptor, block.data(), block.size())) {
    if (size < 0 && errno != EINTR) return errno;
    if (size > 0) XXH3_128bits_update(&state, block.data(), size);
  }
  XXH128_canonicalFromHash(digest, XXH3_128bits_digest(&state));
  return 0;
}
