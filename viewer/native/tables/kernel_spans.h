#pragma once

#include "storage/lookup.h"
#include "storage/sorter.h"
#include "tables/output.h"

namespace xfertrace::tables {

// The spans in which a device ran any kernel.
class KernelSpans {
 public:
  explicit KernelSpans(const Workspace& workspace) : kernels_(workspace), spans_(workspace) {}

  void survey(const Command& command);
  void merge(int64_t process, Output& output);

  // For how long the device had run kernels by that time.
  int64_t time_before(int64_t device, int64_t time);

 private:
  struct Kernel {
    int64_t device, start, finish;
  };

  Sorter<Kernel, 2> kernels_;
  // A series for each device, with a point at each span's start. Its values are the span's length,
  // and the total length of the spans before it.
  Lookup spans_;
};

}  // namespace xfertrace::tables
