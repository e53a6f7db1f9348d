#include "origin/pointer_search.h"

#include <algorithm>
#include <unordered_map>

#include "base/safe_read.h"
#include "origin/budget.h"
#include "origin/modules.h"
#include "record/known_memory.h"

namespace xfertrace {
namespace {

using Place = pb::Sighting::Place;

constexpr size_t kWord = sizeof(uintptr_t);
constexpr size_t kMostFrames = 32;
constexpr size_t kMostFrameBytes = size_t{16} << 10U;
constexpr size_t kMostModules = 4;
constexpr size_t kMostStaticBytes = size_t{512} << 10U;
constexpr size_t kMostObjects = 384;
constexpr size_t kObjectBytes = 1024;
constexpr size_t kMostSightings = 96;
constexpr size_t kMostValues = 128;

struct SearchBudget : Budget {};

class Search {
 public:
  Search(const Origin& origin, std::vector<event::PointerSearch> wanted)
      : frames_(origin.backtrace.frames), found_(std::move(wanted)) {
    std::erase_if(found_, [](const event::PointerSearch& search) { return search.value == 0; });
    found_.resize(std::min(found_.size(), kMostValues));
    for (event::PointerSearch& search : found_) search.stack = origin.stack->id();
  }

  std::vector<event::PointerSearch> run() && {
    // The last frame has no caller to give its CFA.
    for (uint32_t frame = 0; frame + 1 < frames_.size() && frame < kMostFrames; ++frame) {
      search_frame(frame);
    }
    for (const Module* module : likely_modules()) search_statics(*module);
    for (event::PointerSearch& search : found_) {
      if (const Module* module = modules_->find(search.value)) {
        search.sightings.push_back(static_place(*module, search.value));
        search.sightings.back().is_address = true;
      }
    }
    return std::move(found_);
  }

 private:
  // The searched values that were found inside one object, each with its offset there.
  using Members = std::vector<std::pair<event::PointerSearch*, uint64_t>>;

  static event::Sighting static_place(const Module& module, uintptr_t address) {
    return {.place = Place::STATIC,
            .module = module.id,
            .offset = static_cast<int64_t>(address - module.bias)};
  }

  void search_frame(uint32_t frame) {
    const processor::Registers& registers = frames_[frame];
    const AddressRange slots{registers.sp, frames_[frame + 1].sp};
    const auto slot = [&](uintptr_t address) {
      return event::Sighting{.place = Place::FRAME,
                             .frame = frame,
                             .offset = static_cast<int64_t>(address - slots.end)};
    };
    for (event::PointerSearch& search : found_) {
      if (!slots.contains(search.value)) continue;
      search.sightings.push_back(slot(search.value));
      search.sightings.back().is_address = true;
    }
    for (size_t i = 0; i < registers.saved.size(); ++i) {
      inspect(registers.saved[i], [&] {
        return event::Sighting{
            .place = Place::REGISTER, .frame = frame, .offset = processor::kCalleeSaved[i]};
      });
    }
    search_range(slots, kMostFrameBytes, slot);
    for (event::PointerSearch& search : found_) add_anchors(frame, slots, search);
  }

  void add_anchors(uint32_t frame, AddressRange slots, event::PointerSearch& search) const {
    const auto is_slot = [frame](const event::Sighting& sighting) {
      return sighting.place == Place::FRAME && sighting.frame == frame;
    };
    if (std::none_of(search.sightings.begin(), search.sightings.end(), is_slot)) return;
    search.frame_anchors.push_back({frame, processor::kStackPointer, slots.end - slots.start});
    const auto& saved = frames_[frame].saved;
    for (size_t i = 0; i < saved.size(); ++i) {
      if (!slots.contains(saved[i])) continue;
      search.frame_anchors.push_back({frame, processor::kCalleeSaved[i], slots.end - saved[i]});
    }
  }

  void search_statics(const Module& module) {
    search_range(module.variables, kMostStaticBytes,
                 [&](uintptr_t address) { return static_place(module, address); });
  }

  // Compilers put scalars before or after large arrays, so a long range is read at both ends.
  template <class PlaceAt>
  void search_range(AddressRange range, size_t most_bytes, const PlaceAt& place_at) {
    range = {range.start & ~(kWord - 1), range.end & ~(kWord - 1)};
    if (range.end <= range.start) return;
    const uintptr_t head_end = std::min(range.end, range.start + most_bytes / 2);
    const uintptr_t tail_start =
        std::max(head_end, range.end - std::min(range.end, most_bytes / 2));
    for (const AddressRange part : {AddressRange{range.start, head_end}, {tail_start, range.end}}) {
      if (part.start == part.end || known_memory().find(part.start)) continue;
      words_.resize((part.end - part.start) / kWord);
      uintptr_t address = part.start;
      for (const uintptr_t word : safe_read(part.start, words_)) {
        if (word != 0) inspect(word, [&] { return place_at(address); });
        address += kWord;
      }
    }
  }

  template <class MakePlace>
  void inspect(uintptr_t word, const MakePlace& make_place) {
    for (event::PointerSearch& search : found_) {
      if (word == search.value && has_room(search)) search.sightings.push_back(make_place());
    }
    const Members* members = members_of(word);
    if (members == nullptr) return;
    for (const auto& [search, offset] : *members) {
      if (!has_room(*search)) continue;
      search->sightings.push_back(make_place());
      search->sightings.back().hops = {offset};
    }
  }

  static bool has_room(const event::PointerSearch& search) {
    return search.sightings.size() < kMostSightings;
  }

  const Members* members_of(uintptr_t object) {
    constexpr uintptr_t kLowest = 0x10000;
    constexpr uintptr_t kHighest = uintptr_t{1} << 47U;
    if (object % kWord != 0 || object < kLowest || object >= kHighest) return nullptr;
    if (const auto seen = objects_.find(object); seen != objects_.end()) return &seen->second;
    if (objects_.size() == kMostObjects || !is_worth_reading(object)) return nullptr;

    Members& members = objects_[object];
    std::array<uintptr_t, kObjectBytes / kWord> buffer{};
    const std::span<uintptr_t> words = safe_read(object, buffer);
    for (size_t i = 0; i < words.size(); ++i) {
      for (event::PointerSearch& search : found_) {
        if (words[i] == search.value) members.emplace_back(&search, i * kWord);
      }
    }
    return &members;
  }

  // Some memory must not be read. Reading managed memory would migrate it, and reading the buffer
  // that is about to be copied would fault its pages in, and so change the copy's time.
  [[nodiscard]] bool is_worth_reading(uintptr_t object) const {
    const Module* module = modules_->find(object);
    if (module != nullptr && !module->variables.contains(object)) return false;
    const auto is_copied = [&](const event::PointerSearch& search) {
      return object - search.value < search.copied_bytes && search.copied_bytes > kMostFrameBytes;
    };
    return !known_memory().find(object) && std::none_of(found_.begin(), found_.end(), is_copied);
  }

  // Returns the modules whose globals are searched: the program, and the innermost ones on the
  // stack.
  [[nodiscard]] std::vector<const Module*> likely_modules() const {
    std::vector<const Module*> likely;
    const auto add = [&likely](const Module* module) {
      if (module != nullptr && std::count(likely.begin(), likely.end(), module) == 0) {
        likely.push_back(module);
      }
    };
    for (const Module& module : modules_->all()) {
      if (module.is_program) add(&module);
    }
    for (const processor::Registers& frame : frames_) {
      if (likely.size() < kMostModules) add(modules_->find(frame.pc));
    }
    return likely;
  }

  std::span<const processor::Registers> frames_;
  std::shared_ptr<const ModuleList> modules_ = loaded_modules();
  std::vector<event::PointerSearch> found_;
  std::unordered_map<uintptr_t, Members> objects_;
  std::vector<uintptr_t> words_;
};

}  // namespace

bool has_time_to_search() { return ProcessLocal<SearchBudget>::get().has_time(); }

std::vector<event::PointerSearch> search_pointers(const Origin& origin,
                                                  std::vector<event::PointerSearch> wanted) {
  const uint64_t start = now();
  std::vector<event::PointerSearch> found = Search(origin, std::move(wanted)).run();
  ProcessLocal<SearchBudget>::get().spend(start);
  return found;
}

}  // namespace xfertrace
