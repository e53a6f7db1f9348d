// The commands that ask for a copy or a fill.
#pragma once

#include <CL/cl.h>

#include "opencl/command.h"

namespace xfertrace::opencl {

enum class Access { kRead, kWrite };

void transfer_buffer(Access access, const Command& command, cl_mem buffer, cl_bool blocking,
                     size_t offset, size_t bytes, const void* host);
void transfer_rectangle(Access access, const Command& command, cl_mem buffer, cl_bool blocking,
                        const size_t* buffer_origin, const size_t* host_origin,
                        const size_t* region, size_t buffer_pitch, size_t buffer_slice_pitch,
                        size_t host_pitch, size_t host_slice_pitch, const void* host);
void transfer_image(Access access, const Command& command, cl_mem image, cl_bool blocking,
                    const size_t* origin, const size_t* region, size_t pitch, size_t slice_pitch,
                    const void* host);

template <auto kTransfer>
void read(const auto&... arguments) {
  kTransfer(Access::kRead, arguments...);
}
template <auto kTransfer>
void write(const auto&... arguments) {
  kTransfer(Access::kWrite, arguments...);
}

void copy_buffer(const Command& command, cl_mem source, cl_mem target, size_t source_offset,
                 size_t target_offset, size_t bytes);
void copy_rectangle(const Command& command, cl_mem source, cl_mem target,
                    const size_t* source_origin, const size_t* target_origin, const size_t* region,
                    size_t source_pitch, size_t source_slice_pitch, size_t target_pitch,
                    size_t target_slice_pitch);
void copy_image(const Command& command, cl_mem source, cl_mem target, const size_t* source_origin,
                const size_t* target_origin, const size_t* region);
void copy_image_to_buffer(const Command& command, cl_mem image, cl_mem buffer, const size_t* origin,
                          const size_t* region, size_t offset);
void copy_buffer_to_image(const Command& command, cl_mem buffer, cl_mem image, size_t offset,
                          const size_t* origin, const size_t* region);
void copy_shared(const Command& command, cl_bool blocking, void* target, const void* source,
                 size_t bytes);

void fill_buffer(const Command& command, cl_mem buffer, const void* pattern, size_t pattern_size,
                 size_t offset, size_t bytes);
void fill_image(const Command& command, cl_mem image, const void* colour, const size_t* origin,
                const size_t* region);
void fill_shared(const Command& command, void* target, const void* pattern, size_t pattern_size,
                 size_t bytes);
void set_usm(const Command& command, void* target, cl_int value, size_t bytes);

}  // namespace xfertrace::opencl
