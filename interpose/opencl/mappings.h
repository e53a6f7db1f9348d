// Maps, unmaps and migrations: commands for which the driver decides whether anything moves.
#pragma once

#include <CL/cl.h>

#include "opencl/command.h"

namespace xfertrace::opencl {

void map_buffer(const Command& command, cl_mem buffer, cl_bool blocking, cl_map_flags flags,
                size_t offset, size_t bytes);
void map_image(const Command& command, cl_mem image, cl_bool blocking, cl_map_flags flags,
               const size_t* origin, const size_t* region, const size_t* pitch,
               const size_t* slice_pitch);
void map_shared(const Command& command, cl_bool blocking, cl_map_flags flags, void* pointer,
                size_t bytes);
void unmap_object(const Command& command, cl_mem object, void* pointer);
void unmap_shared(const Command& command, void* pointer);

// Drops the mappings of an object that is released while it is still mapped.
void forget_mappings(cl_mem object);

void migrate_objects(const Command& command, cl_uint count, const cl_mem* objects,
                     cl_mem_migration_flags flags);
void migrate_shared(const Command& command, cl_uint count, const void** pointers,
                    const size_t* sizes, cl_mem_migration_flags flags);
void migrate_usm(const Command& command, const void* pointer, size_t bytes,
                 cl_mem_migration_flags flags);

}  // namespace xfertrace::opencl
