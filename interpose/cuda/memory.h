// Allocating, pinning and freeing, and what is known about an address.
#pragma once

#include <cuda.h>

#include <optional>

#include "cuda/streams.h"
#include "record/known_memory.h"

namespace xfertrace::cuda {

// Asks the driver what kind of memory an address is in. It returns nothing for memory that the
// driver does not know, which is pageable. The result's id is always 0.
std::optional<KnownMemory> ask_driver_about(CUdeviceptr address);

void allocate_device(Invocation& invocation, const CUdeviceptr* address, size_t bytes);
void allocate_pitched(Invocation& invocation, const CUdeviceptr* address, const size_t* pitch,
                      size_t width, size_t height, unsigned element_size);
void allocate_managed(Invocation& invocation, const CUdeviceptr* address, size_t bytes,
                      unsigned flags);
void allocate_async(Invocation& invocation, const CUdeviceptr* address, size_t bytes,
                    CUstream stream);
void allocate_from_pool(Invocation& invocation, const CUdeviceptr* address, size_t bytes,
                        CUmemoryPool pool, CUstream stream);
void free_device(Invocation& invocation, CUdeviceptr address, StreamArgument stream = {});

void map_range(Invocation& invocation, CUdeviceptr address, size_t bytes, size_t offset,
               CUmemGenericAllocationHandle handle, unsigned long long flags);
void unmap_range(Invocation& invocation, CUdeviceptr address, size_t bytes);

void allocate_pinned(Invocation& invocation, void** address, size_t bytes, unsigned flags = 0);
void register_pinned(Invocation& invocation, void* address, size_t bytes, unsigned flags);
void unpin(Invocation& invocation, void* address);

void expose_pinned(Invocation& invocation, CUdeviceptr* pointer, void* address, unsigned flags);

void get_global(Invocation& invocation, const CUdeviceptr* address, size_t*& bytes,
                const void* module, const char* name);

// Destroying a context frees all its memory, without a separate call for each allocation.
void destroy_context(Invocation& invocation, CUcontext context);
void release_primary_context(Invocation& invocation, CUdevice device);

}  // namespace xfertrace::cuda
