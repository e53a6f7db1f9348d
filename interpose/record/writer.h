#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "base/locals.h"
#include "record/chunk.h"
#include "record/encoder.h"
#include "record/trace_file.h"

namespace xfertrace {

// Appends one thread's records to its own chunk. The first record of a process makes the file.
class Writer {
 public:
  static Writer& of_this_thread() { return ThreadLocal<Writer>::get(); }

  // Returns false if the record is lost.
  template <class Record>
  bool write(const Record& record, size_t spare = 0) {
    if (chunk_ != nullptr && append(encoder_.encode(record), spare)) [[likely]] {
      return true;
    }
    if (next_call_ == 0) start();
    if (discards_records_) return false;
    encoder_.start_chunk();
    const std::string_view bytes = encoder_.encode(record);
    return append_to_new_chunk(bytes, spare) ||
           add_to_backlog({bytes, next_call_, priority_of(record), counts_as_call(record)});
  }

  // Returns the call's id, or 0 if it is lost.
  uint64_t write_call(const event::Call& call) {
    return write(call, kRoomForReturn) ? next_call_++ : 0;
  }

 private:
  // Space that is left free after a call for its `Return`. Without it, the last call before the
  // file reaches a limit would look as if it had never returned.
  static constexpr size_t kRoomForReturn = 256;

  template <class Record, class... Kinds>
  static constexpr bool kIsAnyOf = (std::is_same_v<Record, Kinds> || ...);

  template <class Record>
  static Backlog::Priority priority_of(const Record& /*record*/) {
    using namespace event;
    if (kIsAnyOf<Record, Call, Comparison, DeviceWork, EventChange, InspectedCall, LinkSample,
                 PendingCopy, PointerSearch, Range, Staging, Stall>)
      return Backlog::Priority::kEvent;
    if (kIsAnyOf<Record, FileMapping, HostRelease, Inspection, Loss, Memory, Release, Return>)
      return Backlog::Priority::kDetail;
    return Backlog::Priority::kDefinition;
  }
  static Backlog::Priority priority_of(const event::String& text) {
    return text.is_named_by_program ? Backlog::Priority::kDetail : Backlog::Priority::kDefinition;
  }

  static bool counts_as_call(const auto& /*record*/) { return false; }
  static bool counts_as_call(const event::Call& /*call*/) { return true; }
  // A `Return` in the backlog counts as a lost call, unless its call is there too and so has been
  // counted already.
  [[nodiscard]] bool counts_as_call(const event::Return& result) const {
    return result.call < first_call_without_chunk_;
  }

  void start();
  bool append(std::string_view record, size_t spare = 0);
  bool append_to_new_chunk(std::string_view record, size_t spare);
  bool add_to_backlog(const Backlog::Record& record);

  TraceFile& file_ = ProcessLocal<TraceFile>::get();
  Encoder encoder_;
  Chunk* chunk_ = nullptr;
  size_t chunk_size_ = 0;
  uint64_t next_call_ = 0;
  uint64_t first_call_without_chunk_ = 0;
  bool discards_records_ = false;
};

template <class Record>
void emit(const Record& record) {
  Writer::of_this_thread().write(record);
}

// This thread's id in the trace.
uint32_t thread_id();

// Records that the recorder delayed this thread from `start` until now.
void emit_stall(pb::Stall::Reason reason, uint64_t start);

}  // namespace xfertrace
