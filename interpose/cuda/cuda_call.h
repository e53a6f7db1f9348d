#pragma once

#include <cuda.h>

#include "call/traced_call.h"

namespace xfertrace::cuda {

// Constructing one of these makes the CUDA call and records it.
class CudaCall : public TracedCall {
 public:
  // `signals` is the event that the call records or makes, if any.
  CudaCall(Invocation& invocation, const event::Call& call, const CUevent* signals = nullptr);

  [[nodiscard]] bool succeeded() const { return result_ == CUDA_SUCCESS; }
  // Whether CUPTI was asked for the times of its work.
  [[nodiscard]] bool was_timed() const { return timing_ != DeviceTiming::kNone; }

 private:
  DeviceTiming timing_ = DeviceTiming::kNone;
  CUresult result_ = CUDA_SUCCESS;
};

inline void record(Invocation& invocation, const event::Call& call,
                   const CUevent* signals = nullptr) {
  const CudaCall made(invocation, call, signals);
}

// Returns a call of the given kind on the current device, with no stream.
event::Call call_of(CallKind kind);

}  // namespace xfertrace::cuda
