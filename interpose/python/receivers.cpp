#include "python/receivers.h"

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_set>

#include "python/search.h"
#include "record/sampling.h"
#include "record/window.h"
#include "record/writer.h"

namespace xfertrace::python {
namespace {

// docs/limits.md states these.
constexpr size_t kMostUploads = 16'384;
constexpr uint64_t kVisitsForReceivers = 8'000'000;

struct Uploads {
  std::mutex mutex;
  // Both are by target. The due ones are waiting for the pending call.
  std::map<uint64_t, Upload> noted, due;
  uint64_t due_place = 0;
  std::atomic<bool> has_any{false};
  // A loop's uploads all go to the same variable, so most stacks get only one search.
  std::unordered_set<uint32_t> searched_stacks;
  // The GIL guards this one.
  uint64_t visits = 0;
  GapDetector gap;

  // Python does not make pending calls after every instruction. If the program has gone on to other
  // work on the device, the uploads' memory may have been reused. So may that of all uploads from
  // before a gap.
  void drop_due_unless_at(uint64_t place) {
    const bool is_after_gap = gap.reset();
    if (is_after_gap) noted.clear();
    if (is_after_gap || place != due_place) due.clear();
  }
};

std::map<uint64_t, Upload> take_due(Uploads& uploads, uint64_t place) {
  const std::lock_guard lock(uploads.mutex);
  const bool has_seen_all_work = is_window_open() && !uploads.gap.has_missed_calls();
  if (!has_seen_all_work) return {};
  return place == uploads.due_place ? std::exchange(uploads.due, {}) : decltype(uploads.due){};
}

}  // namespace

void note_upload(const Upload& upload, uint64_t place) {
  Uploads& uploads = ProcessLocal<Uploads>::get();
  const std::lock_guard lock(uploads.mutex);
  uploads.drop_due_unless_at(place);
  uploads.due.erase(upload.target);
  uploads.noted.erase(upload.target);
  if (uploads.searched_stacks.contains(upload.stack)) return;
  if (uploads.noted.size() == kMostUploads) return note_skipped_search();
  uploads.noted.emplace(upload.target, upload);
  uploads.has_any = true;
}

bool are_uploads_noted() {
  const Uploads* uploads = ProcessLocal<Uploads>::find();
  return uploads != nullptr && uploads->has_any.load(std::memory_order_relaxed);
}

bool make_uploads_due(uint64_t place) {
  Uploads& uploads = ProcessLocal<Uploads>::get();
  const std::lock_guard lock(uploads.mutex);
  uploads.drop_due_unless_at(place);
  const bool is_new = uploads.due.empty() && !uploads.noted.empty();
  for (const auto& [target, upload] : uploads.noted) uploads.searched_stacks.insert(upload.stack);
  uploads.due.merge(uploads.noted);
  uploads.due_place = place;
  uploads.has_any = !uploads.due.empty();
  // The next launch may be what reuses their memory.
  if (uploads.has_any) end_series_of_launches();
  return is_new;
}

void forget_upload(uint64_t target, uint64_t call) {
  Uploads& uploads = ProcessLocal<Uploads>::get();
  const std::lock_guard lock(uploads.mutex);
  for (auto* all : {&uploads.noted, &uploads.due}) {
    const auto found = all->find(target);
    if (found == all->end() || found->second.call != call) continue;
    uploads.searched_stacks.insert(found->second.stack);
    all->erase(found);
  }
}

void find_receivers(std::span<const PythonFrame> frames, uint32_t stack) {
  Uploads& uploads = ProcessLocal<Uploads>::get();
  const std::map<uint64_t, Upload> due = take_due(uploads, place_of(frames));
  if (due.empty()) return;
  if (uploads.visits >= kVisitsForReceivers) return note_skipped_search();
  const uint64_t start = now();
  ObjectGraph graph;
  search({.frames = frames, .has_all_globals = true}, graph, uploads.visits);
  std::unordered_set<uint32_t> loaders;
  for (const auto& [target, upload] : due) {
    if (!graph.arrays.contains(target)) continue;
    if (uploads.visits >= kVisitsForReceivers) {
      note_skipped_search();
      break;
    }
    const Subject subject{
        .frames = frames, .device = target, .device_bytes = upload.bytes, .has_all_globals = true};
    const Paths paths = search(subject, graph, uploads.visits);
    if (std::ranges::none_of(paths.arrays, &event::PythonArray::is_whole)) continue;
    emit(event::InspectedCall{.call = upload.call,
                              .receiver = define_inspection(paths, stack, false)});
    if (std::ranges::count(paths.references, pb::Reference::Holder::MODULE,
                           &event::Reference::holder) != 0) {
      loaders.insert(upload.stack);
    }
  }
  emit_stall(pb::Stall::Reason::INSPECTION, start);
  // A stack that is loading a model may not be done.
  const std::lock_guard lock(uploads.mutex);
  for (const uint32_t loader : loaders) uploads.searched_stacks.erase(loader);
}

}  // namespace xfertrace::python
