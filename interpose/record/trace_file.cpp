#include "record/trace_file.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <iterator>
#include <tuple>
#include <utility>

#include "base/clock.h"
#include "base/processor.h"
#include "base/waiting.h"
#include "framing.h"
#include "record/disk.h"
#include "record/encoder.h"
#include "record/identity.h"
#include "record/messages.h"
#include "record/settings.h"

namespace xfertrace {
namespace {

// Space that is kept free in the first chunk, for the `Loss` records that say why writing failed.
constexpr size_t kRoomForCauses = 512;

std::string file_name() {
  std::string name = std::string(program_invocation_short_name).substr(0, 64) + "-" + host_name();
  const auto is_awkward = [](char letter) { return letter <= ' ' || letter == '/'; };
  std::ranges::replace_if(name, is_awkward, '_');
  // The time tells apart the programs that one process runs through exec.
  return name + "-" + std::to_string(getpid()) + "-" +
         std::to_string(read_clock(CLOCK_REALTIME) / kMicrosecond) + ".xft";
}

std::string first_records(event::Process process, bool is_buffered) {
  process.buffered = is_buffered;
  process.hashes = settings().hashes;
  process.checks = is_checking;
  process.inspects = settings().inspects;
  process.compares = settings().compares;
  process.is_armed = settings().is_armed();
  process.window_settings = settings().window_settings;
  Encoder encoder;
  std::string records(encoder.encode(process));
  return records.append(encoder.encode(event::ClockAnchor::at_present()));
}

}  // namespace

bool TraceFile::create() {
  if (owner_.exchange(getpid()) == 0) {
    for (const std::string& warning : settings().warnings) print_message(warning);
  }
  creator_ = geteuid();
  disk::make_directories(settings().output_directory);
  path_ = settings().output_directory + "/" + file_name();
  {
    const Descriptor file(path_, O_RDWR | O_CREAT | O_EXCL);
    struct stat status{};
    if (!file.is_open() || fstat(file.number(), &status) != 0) return succeeded(errno);
    file_ = ReopenableFile(path_, status);
    user_ = status.st_uid;
    const bool is_remote = disk::is_remote(file);
    buffered_ = is_remote || !disk::can_map(file);
    if (buffered_ && !is_remote) {
      print_message("cannot map " + path_ +
                    ", so it is buffered, and a crash can lose its last second");
    }
  }
  exists_ = write_head();
  if (!exists_) unlink(path_.c_str());
  return exists_;
}

bool TraceFile::write_head() {
  using framing::file::kHeaderSize;
  event::Process process = describe_process();
  job_switch_ = process.job_switch;
  const std::string records = first_records(std::move(process), buffered_);
  lack_of_memory_ = Encoder().encode(event::Loss{.kind = pb::Loss::Kind::OUT_OF_MEMORY, .time = 0});
  const size_t size = kHeaderSize + Chunk::kOverhead + records.size() + kRoomForCauses;
  const std::optional<Region> head = room_for(size, size) > 0 ? extend(size) : std::nullopt;
  if (!head) return false;
  head_ = *head;
  write_file_header(head_.bytes.data());
  Chunk& first = first_chunk_.emplace(Region{head_.bytes.subspan(kHeaderSize), kHeaderSize}, 0);
  first.append(records);
  for (const std::string& reason : reasons_) note(reason);
  first.seal();
  publish(framing::file::kSizeAt, size);
  publish_lost_calls();
  if (const int error = write_back(head_)) {
    first_chunk_.reset();
    disk::release(std::exchange(head_, {}));
    return succeeded(error);
  }
  size_ = static_cast<off_t>(size);
  return true;
}

bool TraceFile::is_ours() const { return owner_ == getpid(); }

Chunk* TraceFile::replace_chunk(Chunk* full, size_t size, size_t least, uint64_t first_call) {
  const std::lock_guard lock(mutex_);
  if (full != nullptr) {
    full->seal();
    take_changes(*full);
    disk::release(full->region());
    open_chunks_.remove_if([full](const Chunk& chunk) { return &chunk == full; });
  }
  if (!outage_.allows_try(now()) || !write_pending()) return nullptr;
  return open_chunk(size, least, first_call);
}

Chunk* TraceFile::open_chunk(size_t size, size_t least, uint64_t first_call) {
  size = room_for(size, least);
  const std::optional<Region> region = size > 0 ? extend(size) : std::nullopt;
  if (!region) return nullptr;
  Chunk& chunk = open_chunks_.emplace_back(*region, first_call);
  if (!succeeded(write_back(*region))) {
    // If the disk has no room for this buffered chunk now, its records could not be written later
    // either. So give it up before anything is put in it.
    open_chunks_.pop_back();
    disk::release(*region);
    file_.use([this](int file) { return ftruncate(file, size_) == 0 ? 0 : errno; });
    return nullptr;
  }
  size_ += static_cast<off_t>(size);
  publish(framing::file::kSizeAt, size_);
  outage_.end();
  succeeded(write_back(head_));
  return &chunk;
}

bool TraceFile::add_to_backlog(const Backlog::Record& record) {
  const std::lock_guard lock(mutex_);
  if (outage_.is_permanent() || !backlog_.add(record)) return false;
  publish_lost_calls();
  return true;
}

bool TraceFile::write_pending() {
  if (!write_changes() || outage_.is_permanent()) return false;
  return (exists_ || create()) && write_backlog();
}

bool TraceFile::write_backlog() {
  const std::string_view chunks = backlog_.chunks();
  if (chunks.empty()) return true;
  // Resume only if there is room for more than the backlog. Otherwise recording would creep into
  // the last bytes of a full disk, and could end between a call and its return.
  const size_t room = room_for(chunks.size() + kLargestChunkSize, chunks.size() + 4096);
  const auto append = [&](int file) { return disk::append(file, size_, chunks, room); };
  if (room == 0 || !succeeded(file_.use(append))) return false;
  size_ += static_cast<off_t>(chunks.size());
  backlog_.clear();
  publish(framing::file::kSizeAt, size_);
  publish_lost_calls();
  return true;
}

// Returns as much of `size` as the limits on the file's size allow, or 0 if that is less than
// `least`.
size_t TraceFile::room_for(size_t size, size_t least) {
  const auto used = static_cast<uint64_t>(size_);
  if (used + least > settings().largest_trace) {
    outage_.make_permanent();
    fail("the file has reached XFERTRACE_MAX_SIZE");
    return 0;
  }
  const uint64_t limit = std::min(settings().largest_trace, disk::size_limit());
  const bool fits = used + least <= limit && least <= framing::kLongestLength;
  return succeeded(fits ? 0 : EFBIG) ? std::min(size, limit - used) : 0;
}

std::optional<Region> TraceFile::extend(size_t size) {
  Region region;
  const auto map = [&](int file) { return disk::map(file, size_, size, region); };
  const int error = buffered_ ? disk::allocate(size_, size, region) : file_.use(map);
  return succeeded(error) ? std::optional(region) : std::nullopt;
}

void TraceFile::count_lost_call() {
  const std::lock_guard lock(mutex_);
  ++lost_calls_;
  publish_lost_calls();
}

// Calls in the backlog count as lost until they are written, as the process may die at any moment.
void TraceFile::publish_lost_calls() const {
  publish(framing::file::kLostCallsAt, lost_calls_ + backlog_.calls());
}

void TraceFile::publish(size_t offset, uint64_t value) const {
  if (!head_.bytes.empty()) processor::publish(head_.bytes.data() + offset, value);
}

void TraceFile::note_lack_of_memory() {
  count_lost_call();
  const std::lock_guard lock(mutex_);
  if (!first_chunk_) return;
  first_chunk_->append(lack_of_memory_);
  std::ignore = write_back(head_);
}

void TraceFile::finish() {
  const std::lock_guard lock(mutex_);
  for (Chunk& chunk : open_chunks_) {
    chunk.seal();
    take_changes(chunk);
  }
  write_pending();
  writes_through_ = exists_ && buffered_;
  if (!first_chunk_) return;
  first_chunk_->seal();
  // Calls in buffered changes that could not be written are not counted as lost. If there are any,
  // the exit time stays unset, so that the trace does not look complete.
  if (changes_.empty()) publish(framing::file::kExitTimeAt, now());
  succeeded(write_back(head_));
}

void TraceFile::finish_from_signal_handler() {
  if (!exists_) return;
  publish(framing::file::kExitTimeAt, now());
  if (!buffered_) return;
  bool has_lock = false;
  wait_at_most(kSecond, [&] { return has_lock = has_lock || mutex_.try_lock(); });
  if (!has_lock) return;
  const std::lock_guard lock(mutex_, std::adopt_lock);
  bool is_written = changes_.empty();
  for (const Chunk& chunk : open_chunks_) is_written &= write_back(chunk.region()) == 0;
  if (is_written) std::ignore = write_back(head_);
}

void TraceFile::flush() {
  const std::lock_guard lock(mutex_);
  for (Chunk& chunk : open_chunks_) take_changes(chunk);
  const bool is_up_to_date = write_pending();
  if (exists_ && succeeded(write_back(head_)) && is_up_to_date) outage_.end();
}

void TraceFile::take_changes(Chunk& chunk) {
  if (buffered_) std::ranges::move(chunk.take_changes(), std::back_inserter(changes_));
}

bool TraceFile::write_changes() {
  const auto write = [this](int file) {
    for (const auto& [bytes, offset] : changes_) {
      if (const int error = disk::write_at(file, bytes, offset)) return error;
    }
    return 0;
  };
  if (!changes_.empty() && !succeeded(file_.use(write))) return false;
  changes_.clear();
  return true;
}

int TraceFile::write_back(const Region& region) const {
  if (!buffered_) return 0;
  const std::string_view bytes(region.bytes.data(), region.bytes.size());
  return file_.use([&](int file) { return disk::write_at(file, bytes, region.offset); });
}

bool TraceFile::succeeded(int error) {
  if (error == 0) return true;
  if (const uid_t user = geteuid(); error == EACCES && user != creator_) {
    fail("the process changed its user id from " + std::to_string(creator_) + " to " +
         std::to_string(user));
  } else {
    fail(std::strerror(error));
  }
  return false;
}

void TraceFile::fail(const std::string& reason) {
  outage_.note_failure(now());
  if (std::ranges::count(reasons_, reason) > 0) return;
  if (reasons_.empty()) {
    print_message("cannot write " + path_ + ": " + reason + "; the program runs on untraced" +
                  (outage_.is_permanent() ? "" : " for as long as that lasts"));
  }
  reasons_.push_back(reason);
  note(reason);
}

void TraceFile::note(const std::string& reason) {
  if (!first_chunk_) return;
  const event::Loss cause{.kind = pb::Loss::Kind::WRITE_FAILURE, .detail = reason};
  first_chunk_->append(Encoder().encode(cause), lack_of_memory_.size());
}

}  // namespace xfertrace
