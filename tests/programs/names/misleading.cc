// Text that suggests the wrong array. `// SIZE: NAMES` lists the names that would be true.
#include <cuda.h>

#include <vector>

#define APART [[gnu::noinline]]

CUdeviceptr pool;
int calls;

APART void by_alias(const std::vector<char>& values) {
  const void* alias = values.data();
  calls += cuMemcpyHtoD(pool, alias, values.size());
}

APART void ping_pong(char* in, char* out) {
  for (int step = 0; step < 2 + calls; ++step) {
    calls += cuMemcpyHtoD(pool, in, 1003);
    char* spare = in;
    in = out;
    out = spare;
  }
}

APART void push(const char* /*caller*/, const char* from, const char* /*other*/, size_t size) {
  calls += cuMemcpyHtoD(pool, from, size);
}
#define push(...) push(__func__, __VA_ARGS__)

int main() {
  cuInit(0);
  cuMemAlloc(&pool, 4096);
  std::vector<char> u(1001);  // 1001: u alias values
  std::vector<char> v(1002);  // 1002: v alias values
  by_alias(u);
  by_alias(v);
  static char first[2048], second[2048], third[2048], pinned[2048], pageable[2048];
  ping_pong(first, second);   // 1003: in
  push(third, pinned, 1005);  // 1005: third from
  return cuMemcpyHtoD(pool,
#ifdef USE_PINNED
                      pinned,
#else
                      pageable,  // 1006: pageable
#endif
                      1006) +
         calls;
}
