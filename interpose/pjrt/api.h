// The part of PJRT's C interface that the recorder uses. JAX reaches a GPU through a plugin with
// this interface. Within a major version, its structures only ever grow at their ends.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace xfertrace::pjrt {

// Each function takes a pointer to its arguments, and returns an error or null.
using Function = void* (*)(void* arguments);

struct Header {
  size_t size;
  void* extensions;
};

// The plugin's functions follow this.
struct Table {
  Header header;
  Header version_header;
  int major_version, minor_version;
};

// Positions among those functions.
enum class Entry : uint8_t {
  kDestroyError = 0,
  kOnReady = 9,
  kBufferFromHostBuffer = 22,
  kToHostBuffer = 70,
};

struct DestroyErrorArguments {
  Header header;
  void* error;
};

struct OnReadyArguments {
  Header header;
  void* event;
  void (*callback)(void* error, void* data);
  void* data;
};

enum class ElementType : int { kInt32 = 4, kUnsigned32 = 8, kFloat32 = 11 };

// By element type. Types of less than a byte have 0, as they are repacked on their way.
inline constexpr auto kItemSizes = std::to_array<uint8_t>(
    {0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 2, 8, 16, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 1, 1, 1});

struct BufferFromHostBufferArguments {
  Header header;
  void* client;
  const void* data;
  ElementType type;
  const int64_t* shape;
  size_t axes;
  // There are none if the array is contiguous.
  const int64_t* strides;
  size_t stride_count;
};

struct ToHostBufferArguments {
  Header header;
  void* buffer;
  void* layout;
  // If it is null, the caller only asks for the size.
  void* target;
  size_t bytes;
  void* event;
};

}  // namespace xfertrace::pjrt
