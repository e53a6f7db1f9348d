#pragma once

#include <cstdint>
#include <string_view>

#include "record/events.h"
#include "record/wire.h"

namespace xfertrace {

// Encodes records as fields of a `Chunk` message. Each result is valid only until the next call.
class Encoder {
 public:
  std::string_view encode(const event::Call& call);
  std::string_view encode(const event::Return& result);
  std::string_view encode(const event::Comparison& comparison);
  std::string_view encode(const event::EventChange& change);
  std::string_view encode(const event::HostRelease& release);
  std::string_view encode(const event::PendingCopy& copy);
  std::string_view encode(const event::Staging& staging);
  std::string_view encode(const event::Inspection& inspection);
  std::string_view encode(const event::InspectedCall& call);
  std::string_view encode(const event::LinkSample& sample);
  std::string_view encode(const event::DeviceWork& work);
  std::string_view encode(const event::Memory& memory);
  std::string_view encode(const event::Release& release);
  std::string_view encode(const event::Directive& directive);
  std::string_view encode(const event::FileMapping& mapping);
  std::string_view encode(const event::Range& range);
  std::string_view encode(const event::Stack& stack);
  std::string_view encode(const event::PythonCode& code);
  std::string_view encode(const event::String& string);
  std::string_view encode(const event::Stall& stall);
  std::string_view encode(const event::PointerSearch& search);
  std::string_view encode(const event::Process& process);
  std::string_view encode(const event::Window& window);
  std::string_view encode(const event::Thread& thread);
  std::string_view encode(const event::Module& module);
  std::string_view encode(const event::ModuleUnload& unload);
  std::string_view encode(const event::Device& device);
  std::string_view encode(const event::Stream& stream);
  std::string_view encode(const event::ClockAnchor& anchor);
  std::string_view encode(const event::TimingSpan& span);
  std::string_view encode(const event::Loss& loss);

  // Deltas restart from zero in each chunk, so that a damaged chunk does not spoil the later ones.
  void start_chunk() { previous_ = {}; }

  struct Previous {
    uint64_t time, thread, stream, device;
    uint64_t source, target, source_memory, target_memory;
    uint64_t call, correlation;
    uint64_t work_correlation, work_start;
    uint64_t change_time, changed_event;
    uint64_t inspected_call;
  };

 private:
  template <class Message, class Fill>
  std::string_view record(pb::Chunk::Field field, const Fill& fill);

  WireBuffer buffer_;
  Previous previous_{};
};

}  // namespace xfertrace
