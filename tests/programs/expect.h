// A test program says what each of its calls copies, as one JSON line a copy. The tests hold the
// trace against those lines.
#pragma once

#include <cinttypes>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <type_traits>

// A pointer or a number.
struct Address {
  template <class Value>
  Address(Value given) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::is_pointer_v<Value>) {
      value = reinterpret_cast<uintptr_t>(given);
    } else {
      value = static_cast<uint64_t>(given);
    }
  }
  uint64_t value;
};

struct Shape {
  uint64_t width, height, depth;
  uint64_t source_pitch, source_slice_pitch, target_pitch, target_slice_pitch;
  uint64_t segments;
};

struct Expected {
  const char* direction;
  const char* memory;  // empty where there is no host side
  Address source;
  Address target;
  uint64_t bytes;
  Shape shape = {0, 0, 0, 0, 0, 0, 0, 1};
};

inline void expect(int line, std::initializer_list<Expected> copies) {
  for (const Expected& copy : copies) {
    const Shape& shape = copy.shape;
    std::printf(R"({"line": %d, "direction": "%s", "host_memory": "%s", "source": %)" PRIu64
                R"(, "target": %)" PRIu64 R"(, "bytes": %)" PRIu64 R"(, "segments": %)" PRIu64
                R"(, "shape": [)",
                line, copy.direction, copy.memory, copy.source.value, copy.target.value, copy.bytes,
                shape.segments);
    for (const uint64_t number : {shape.width, shape.height, shape.depth, shape.source_pitch,
                                  shape.source_slice_pitch, shape.target_pitch}) {
      std::printf("%" PRIu64 ", ", number);
    }
    std::printf("%" PRIu64 "]}\n", shape.target_slice_pitch);
  }
}

inline void check(int status, int line) {
  if (status == 0) return;
  std::fprintf(stderr, "line %d failed with %d\n", line, status);
  std::exit(1);
}

#define CHECK(call) check(static_cast<int>(call), __LINE__)
#define REQUIRE(condition) check((condition) ? 0 : -1, __LINE__)

// Says what the statement before it copied.
#define COPIED(...) expect(__builtin_LINE(), {__VA_ARGS__})
