// Allocating and freeing the memory that a program uses through pointers: shared virtual memory
// (SVM), and Intel's unified shared memory (USM).
#pragma once

#include <CL/cl_ext.h>

#include "opencl/command.h"

namespace xfertrace::opencl {

void allocate_shared(Invocation& invocation, cl_context context, cl_svm_mem_flags flags,
                     size_t bytes, cl_uint alignment);
void free_shared(Invocation& invocation, cl_context context, void* pointer);
void enqueue_free_shared(const Command& command, cl_uint count, void** pointers,
                         void (*callback)(cl_command_queue, cl_uint, void**, void*), void* user);

// A null `device` stands for the context's.
void allocate_usm_of(MemoryKind kind, Invocation& invocation, cl_context context,
                     cl_device_id device, size_t bytes, cl_int*& status);

template <MemoryKind kKind>
void allocate_usm(Invocation& invocation, cl_context context, cl_device_id device,
                  const cl_mem_properties_intel* /*properties*/, size_t bytes,
                  cl_uint /*alignment*/, cl_int*& status) {
  allocate_usm_of(kKind, invocation, context, device, bytes, status);
}

void allocate_host_usm(Invocation& invocation, cl_context context,
                       const cl_mem_properties_intel* properties, size_t bytes, cl_uint alignment,
                       cl_int*& status);
void free_usm(Invocation& invocation, cl_context context, void* pointer);

}  // namespace xfertrace::opencl
