// Arrays that the call's text does not name. `// SIZE: HOST DEVICE` says what each must be called.
#include <cuda.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <vector>

#include "shifted.h"

static CUdeviceptr pool;
static int errors;

// Hides a pointer from the search.
[[gnu::noinline]] static char* unhide(unsigned long hidden) {
  return reinterpret_cast<char*>(~hidden);
}

[[gnu::noinline]] static unsigned long map(const char* name, off_t offset) {
  const int file = open(name, O_RDWR | O_CREAT, 0600);
  errors += ftruncate(file, 1 << 16);
  return ~reinterpret_cast<unsigned long>(
      mmap(nullptr, 1 << 14, PROT_READ, MAP_SHARED, file, offset));
}

[[gnu::noinline]] static unsigned long global(const char* symbol) {
  CUdeviceptr address;
  errors += cuModuleGetGlobal(&address, nullptr, nullptr, symbol);
  return ~address;
}

[[gnu::noinline]] void(push)(const char* /*caller*/, const char* from, const char* /*other*/,
                             size_t size) {
  errors += cuMemcpyHtoD(pool, from, size);
}

int main(int argc, char**) {
  cuInit(0);
  cuMemAlloc(&pool, 4096);

  // Each file is mapped where the last one was.
  for (int shard = 0; shard < 1 + argc; ++shard) {
    const unsigned long hidden = map(shard == 0 ? "first.bin" : "second.bin", 0x2000);
    // 1001: first.bin+0x2010 pool
    // 1002: second.bin+0x2010 pool
    for (int round = 0; round < 2 * argc; ++round) {
      errors += cuMemcpyHtoD(pool, unhide(hidden) + 16, 1001 + shard);
    }
    munmap(unhide(hidden), 1 << 14);
  }
  const char* weights = unhide(map("weights.bin", 0));
  errors += cuMemcpyHtoD(pool, weights + 32, 1003);  // 1003: weights pool

  static char taps[1000], third[2000], pinned[2000];
  errors += cuMemcpyHtoD(~global("_ZN6tables6lookupE") + 8, taps, 904);  // 904: taps tables::lookup
  push(third, pinned, 1005);                                             // 1005: third pool

  std::vector<char> u(1006), v(1007);
  static CUdeviceptr d_u, d_v;
  cuMemAlloc(&d_u, 2000);
  cuMemAlloc(&d_v, 2000);
  CUdeviceptr targets[] = {d_u, d_v};                                      // 1006: u d_u
  CUdeviceptr sources[] = {CUdeviceptr(u.data()), CUdeviceptr(v.data())};  // 1007: v d_v
  size_t sizes[] = {1006, 1007};
  return errors + cuMemcpyBatchAsync(targets, sources, sizes, 2, nullptr, nullptr, 0, nullptr);
}
