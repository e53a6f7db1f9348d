#include "call/provenance.h"

#include "base/hash.h"
#include "directives/directives.h"
#include "origin/file_mappings.h"
#include "origin/pointer_search.h"
#include "record/known_memory.h"
#include "record/live_names.h"

namespace xfertrace {
namespace {

// Returns the copy's host address, or 0 if a GPU API allocated that memory or there is no host
// side. Only memory that the program got for itself can be a mapped file.
uint64_t own_host_address(const event::Copy& copy) {
  const bool is_upload = copy.direction == Direction::HtoD;
  if (!is_upload && copy.direction != Direction::DtoH) return 0;
  const uint64_t address = is_upload ? copy.source.address : copy.target.address;
  if (copy.host_memory == HostMemory::PAGEABLE) return address;
  const auto known = known_memory().find(address);
  return known && known->kind == MemoryKind::REGISTERED ? address : 0;
}

// A launch needs only a line to show, even on a thread such as autograd's that has no Python
// frames. A wait on such a thread needs its whole stack, by which the viewer joins it to its copy.
Shorten shortening_for(CallKind kind) {
  switch (kind) {
    case CallKind::KERNEL:
    case CallKind::FILL: return Shorten::kInPythonProcess;
    case CallKind::WAIT:
    case CallKind::EVENT: return Shorten::kWithPythonFrames;
    default: return Shorten::kNever;
  }
}

}  // namespace

void Provenance::find(event::Call& call) {
  stack_ = &capture_stack(shortening_for(call.kind));
  call.stack = stack_->id();
  const bool is_directives = directives::is_in_directive(call.kind, *stack_);
  if (call.kind != CallKind::COPY || call.copies.empty()) return;
  transfer_ = pjrt::claim_call(call);
  if (transfer_) {
    stack_ = &pjrt::stack_of(*transfer_);
    call.stack = stack_->id();
    return;
  }
  const auto annotate = [&]() -> event::Copy& {
    call.copies = {&annotated_.emplace(call.copies.front()), 1};
    return *annotated_;
  };
  if (is_directives && call.copies.size() == 1) return directives::attribute(annotate());

  const bool is_new = search(call.copies);
  const uint64_t host = call.copies.size() == 1 ? own_host_address(call.copies.front()) : 0;
  if (const uint32_t mapping = host != 0 ? file_mapping_at(host, *stack_, is_new) : 0) {
    annotate().file_mapping = mapping;
  }
}

bool Provenance::search(std::span<const event::Copy> copies) {
  buffers_ = 1;
  for (const event::Copy& copy : copies) {
    buffers_ = mix(mix(buffers_, copy.source.argument), copy.target.argument);
  }
  if (!stack_->has_searches_left() || stack_->is_marked_searched(buffers_)) return false;
  if (!may_search(*stack_) || !stack_->mark_searched(buffers_)) return false;
  using enum pb::PointerSearch::Side;
  for (uint32_t item = 0; item < copies.size(); ++item) {
    const event::Copy& copy = copies[item];
    for (const auto& [side, value] :
         {std::pair(SOURCE, copy.source.argument), std::pair(TARGET, copy.target.argument)}) {
      searches_.push_back({.side = side, .value = value, .item = item, .copied_bytes = copy.bytes});
    }
  }
  searches_ = search_pointers(with_registers(*stack_), std::move(searches_));
  return true;
}

void Provenance::record(uint64_t call) {
  if (transfer_ && call != 0) pjrt::record_transfer(*transfer_, call);
  for (event::PointerSearch& search : searches_) {
    search.call = call;
    emit_definition(search);
  }
}

}  // namespace xfertrace
