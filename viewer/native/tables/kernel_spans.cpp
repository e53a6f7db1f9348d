#include "tables/kernel_spans.h"

namespace xfertrace::tables {

void KernelSpans::survey(const Command& command) {
  for (const Work& work : command.work) {
    if (work.kind != WorkKind::KERNEL || work.untimed != 0) continue;
    kernels_.add({command.call.device, work.start, work.finish()});
  }
}

void KernelSpans::merge(int64_t process, Output& output) {
  int64_t before = 0;
  for (const Kernel* kernel = kernels_.next(); kernel != nullptr;) {
    SpanRow span{process, kernel->device, kernel->start, kernel->finish};
    while ((kernel = kernels_.next()) != nullptr) {
      if (kernel->device != span.device || kernel->start > span.finish) break;
      span.finish = std::max(span.finish, kernel->finish);
    }
    output.add(span);
    spans_.add({span.device, span.start, {span.finish - span.start, before}});
    const bool goes_on = kernel != nullptr && kernel->device == span.device;
    before = goes_on ? before + span.finish - span.start : 0;
  }
}

int64_t KernelSpans::time_before(int64_t device, int64_t time) {
  const Point* const span = spans_.latest(device, time);
  return span != nullptr ? span->values[1] + std::min(time - span->place, span->values[0]) : 0;
}

}  // namespace xfertrace::tables
