#pragma once

#include <cuda.h>

#include "call/traced_call.h"

namespace xfertrace::cuda {

// A CUDA call that has been made and recorded.
class CudaCall : public TracedCall {
 public:
  // `signals` is the event that the call records or makes, if any.
  CudaCall(Invocation& invocation, const event::Call& call, const CUevent* signals = nullptr);

  [[nodiscard]] bool succeeded() const { return result_ == CUDA_SUCCESS; }

 private:
  CUresult result_ = CUDA_SUCCESS;
};

inline void record(Invocation& invocation, const event::Call& call,
                   const CUevent* signals = nullptr) {
  const CudaCall made(invocation, call, signals);
}

// A call that belongs to no stream.
event::Call call_of(CallKind kind);

}  // namespace xfertrace::cuda
