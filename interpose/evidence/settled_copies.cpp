#include "evidence/settled_copies.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "base/locals.h"
#include "evidence/comparison.h"
#include "record/window.h"

namespace xfertrace {
namespace {

// A download that is not known to be done. A CUDA host function counts as one into all of memory.
struct OpenDownload {
  struct Subject {
    event::Copy copy;
    CopyOrigin origin;
  };

  // The range of host memory that it writes.
  uint64_t low, high;
  uint32_t stream, device;
  // Its own OpenCL event, or 0.
  uint64_t event;
  // Null once the memory may have been changed since the download. The entry then stays only to
  // keep uploads from that range from being compared too early.
  std::unique_ptr<Subject> subject;

  [[nodiscard]] bool overlaps(const event::Copy& copy, const event::Side& side) const {
    return side.address < high && low < side.address + HostSide{copy, side}.extent();
  }

  [[nodiscard]] bool is_touched_by(const event::Copy& copy) const {
    const bool is_on_host = copy.direction == Direction::HtoH;
    return ((is_on_host || copy.direction == Direction::HtoD) && overlaps(copy, copy.source)) ||
           ((is_on_host || copy.direction == Direction::DtoH) && overlaps(copy, copy.target));
  }

  [[nodiscard]] bool is_covered_by(const event::Call& wait) const {
    if (!wait.awaits.empty()) return event != 0 && std::ranges::count(wait.awaits, event) != 0;
    return wait.stream != 0 ? wait.stream == stream : device != 0 && wait.device.id == device;
  }
};

// One thread's open downloads, the oldest first.
class OpenDownloads {
 public:
  // A thread that has ended leaves its list to a later one, for which the entries mean nothing.
  // Nor do they after a gap, in which the downloads' waits went unseen.
  void take_over(uint32_t thread) {
    if (std::exchange(thread_, thread) != thread) open_.clear();
    if (gap_.reset()) open_.clear();
  }

  void add(OpenDownload download) {
    std::erase_if(open_, [&download](const OpenDownload& old) {
      return old.stream == download.stream && old.low >= download.low && old.high <= download.high;
    });
    if (open_.size() == kMost) merge_oldest();
    open_.push_back(std::move(download));
  }

  // Frameworks keep streams for host functions that only tell them of finished work, so those are
  // taken to feed only the uploads of their own stream.
  [[nodiscard]] bool may_write_to(const event::Copy& upload, uint32_t stream) const {
    return std::ranges::any_of(open_, [&](const OpenDownload& open) {
      return open.high == UINT64_MAX ? open.stream == stream : open.is_touched_by(upload);
    });
  }

  void note_call(const event::Call& call, uint64_t event) {
    if (call.kind == CallKind::WAIT) return note_wait(call);
    for (OpenDownload& open : open_) {
      // The handle has been given to another event.
      if (open.event == event) open.event = 0;
      // After a blocking call, the program may know that the download is done, and use its memory.
      const bool may_be_used =
          call.kind == CallKind::UNPIN || (call.blocking && call.stream == open.stream);
      const auto touches = [&open](const event::Copy& copy) { return open.is_touched_by(copy); };
      if (open.subject && (may_be_used || std::ranges::any_of(call.copies, touches))) {
        open.subject.reset();
      }
    }
  }

 private:
  static constexpr size_t kMost = 64;

  void note_wait(const event::Call& wait) {
    const auto is_covered = [&wait](const OpenDownload& open) { return open.is_covered_by(wait); };
    // An event can show the program that other downloads are done too, and it may then change their
    // memory. If the event is a download's own, that holds only for those before it.
    const auto last_covered = std::find_if(open_.rbegin(), open_.rend(), is_covered);
    const auto end = last_covered != open_.rend() ? last_covered.base() : open_.end();
    for (auto open = open_.begin(); open != end; ++open) {
      if (!open->subject) continue;
      if (is_covered(*open)) {
        const auto& [copy, origin] = *open->subject;
        compare_with_earlier({copy, copy.target}, origin);
      } else if (!wait.awaits.empty()) {
        open->subject.reset();
      }
    }
    std::erase_if(open_, is_covered);
  }

  // The next download of the same stream takes over the oldest one's range.
  void merge_oldest() {
    const OpenDownload oldest = std::move(open_.front());
    open_.erase(open_.begin());
    const auto next = std::ranges::find(open_, oldest.stream, &OpenDownload::stream);
    if (next == open_.end()) return;
    next->low = std::min(next->low, oldest.low);
    next->high = std::max(next->high, oldest.high);
    next->subject.reset();
  }

  std::vector<OpenDownload> open_;
  uint32_t thread_ = 0;
  GapDetector gap_;
};

OpenDownloads& open_downloads_of(const event::Call& call) {
  OpenDownloads& downloads = ThreadLocal<OpenDownloads>::get();
  downloads.take_over(call.thread);
  return downloads;
}

void follow_large_copy(const HostSide& host, const event::Call& call, const event::Return& result,
                       Api api) {
  const bool is_single = host_side_of(call).has_value();
  const CopyOrigin origin{result.call, call.time, call.stack};
  if (!host.is_used_after_return(call, api)) {
    if (is_single) compare_with_earlier(host, origin);
    return;
  }
  OpenDownloads& downloads = open_downloads_of(call);
  if (host.is_upload()) {
    if (is_single && !downloads.may_write_to(host.copy, call.stream))
      compare_with_earlier(host, origin);
    return;
  }
  using Subject = OpenDownload::Subject;
  downloads.add({host.side.address, host.side.address + host.extent(), call.stream, call.device.id,
                 result.event,
                 is_single ? std::make_unique<Subject>(Subject{host.copy, origin}) : nullptr});
}

}  // namespace

void compare_settled_copies(const event::Call& call, const event::Return& result, Api api) {
  if (ThreadLocal<OpenDownloads>::find() != nullptr) {
    open_downloads_of(call).note_call(call, result.event);
  }
  const bool is_host_function =
      call.kind == CallKind::ORDER && api == Api::CUDA && call.awaits.empty() && result.event == 0;
  if (is_host_function) {
    open_downloads_of(call).add({0, UINT64_MAX, call.stream, call.device.id, 0, nullptr});
  }
  for (const event::Copy& copy : call.copies) {
    if (copy.bytes < kLeastComparedBytes) continue;
    if (const auto host = host_side_of(copy)) follow_large_copy(*host, call, result, api);
  }
}

}  // namespace xfertrace
