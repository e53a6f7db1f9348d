#include "record/writer.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <utility>

#include "base/own_time.h"
#include "record/flusher.h"
#include "record/launcher.h"
#include "record/window.h"

namespace xfertrace {
namespace {

// Chunks start small, so that a short trace is a small file, and grow, so that a long one seldom
// stops for a new chunk.
constexpr size_t kFirstChunkSize = size_t{16} << 10U;

// A call's id has its writer's number in the high bits and a count in these low bits, so threads
// need no shared counter.
constexpr unsigned kCallCountBits = 40;

struct ThisThread {
  uint32_t id;
  uint32_t generation;
  bool is_written;
};
thread_local ThisThread this_thread{};

event::Stall end_stall(uint32_t thread, pb::Stall::Reason reason, uint64_t start) {
  const uint64_t end = now();
  own_time.skip(start, end);
  return {thread, start, end - start, reason};
}

void flush_file_each_second() {
  Flusher::get().add(Flusher::Source::kFile, [] {
    ProcessLocal<TraceFile>::get().flush();
    return false;
  });
}

}  // namespace

void Writer::start() {
  discards_records_ = !file_.is_ours() && is_launcher();
  next_call_ = next_id<Writer>() << kCallCountBits;
}

bool Writer::append(std::string_view record, size_t spare) {
  if (!chunk_->append(record, spare)) return false;
  if (file_.writes_through()) [[unlikely]] {
    file_.flush();
  }
  return true;
}

bool Writer::append_to_new_chunk(std::string_view record, size_t spare) {
  const uint64_t start = now();
  chunk_size_ = std::clamp(2 * chunk_size_, kFirstChunkSize, TraceFile::kLargestChunkSize);
  const size_t least = record.size() + spare + 4 * Chunk::kOverhead;
  if (chunk_ != nullptr) first_call_without_chunk_ = next_call_;
  chunk_ = file_.replace_chunk(std::exchange(chunk_, nullptr), std::max(chunk_size_, least), least,
                               next_call_);
  if (chunk_ == nullptr || !append(record)) return false;
  if (file_.is_buffered()) flush_file_each_second();
  // A thread without an id only delivers device times. It is not one of the program's calling
  // threads, so the delay is not recorded as a stall.
  if (this_thread.is_written && is_window_open()) {
    append(encoder_.encode(end_stall(this_thread.id, pb::Stall::Reason::NEW_CHUNK, start)));
  }
  return true;
}

bool Writer::add_to_backlog(const Backlog::Record& record) {
  // If the program goes idle, no further record would retry the file, so the flusher has to.
  flush_file_each_second();
  return file_.add_to_backlog(record);
}

uint32_t thread_id() {
  if (this_thread.id == 0 || this_thread.generation != fork_generation) [[unlikely]] {
    this_thread = {static_cast<uint32_t>(next_id<event::Thread>()), fork_generation, false};
  }
  // A server may start a thread for each request, and those between windows are not written.
  if (!this_thread.is_written && is_window_open()) [[unlikely]] {
    this_thread.is_written = true;
    std::array<char, 17> name{};
    prctl(PR_GET_NAME, name.data());
    emit(event::Thread{this_thread.id, static_cast<uint32_t>(syscall(SYS_gettid)), name.data()});
  }
  return this_thread.id;
}

void emit_stall(pb::Stall::Reason reason, uint64_t start) {
  if (is_window_open()) emit(end_stall(thread_id(), reason, start));
}

}  // namespace xfertrace
