// Builds an event::Copy from the arguments of each form of CUDA copy.
#pragma once

#include <cuda.h>

#include "cuda/newer_calls.h"
#include "record/shape.h"

namespace xfertrace::cuda {

using xfertrace::copy_of;

// `claimed` is the kind of memory that the call says the address is in. What the recorder or the
// driver knows about the address takes precedence.
Operand linear_operand(CUdeviceptr address, CUmemorytype claimed);
Operand array_operand(CUarray array, const Triple& origin);

event::Copy copy_of(const CUDA_MEMCPY2D& parameters);
event::Copy copy_of(const CUDA_MEMCPY3D& parameters);
event::Copy copy_of(const CUDA_MEMCPY3D_PEER& parameters);
event::Copy copy_of(const CUDA_MEMCPY3D_BATCH_OP& operation);
event::Copy copy_of(const FabricCopy& operation);

// For the calls that let the program choose when the source is read.
void set_access_order(event::Copy& copy, CUmemcpySrcAccessOrder order);

}  // namespace xfertrace::cuda
