#include "origin/pointer_search.h"

#include <algorithm>

#include "base/safe_read.h"
#include "origin/budget.h"
#include "origin/heap_block.h"
#include "origin/modules.h"
#include "origin/object_graph.h"
#include "record/known_memory.h"

namespace xfertrace {
namespace {

using Place = pb::Sighting::Place;

constexpr size_t kWord = sizeof(uintptr_t);
constexpr size_t kMostFrames = 32;
constexpr size_t kMostFrameBytes = size_t{16} << 10U;
constexpr size_t kMostModules = 4;
constexpr size_t kMostStaticBytes = size_t{512} << 10U;
// The reads of objects that variables point to, and of all objects.
constexpr size_t kMostDirectReads = 384;
constexpr size_t kMostReads = 1024;
constexpr uint32_t kMostHops = 4;
constexpr size_t kMostSightings = 128;
constexpr size_t kMostValues = 128;

// Searches are counted and not timed, so that each run of a program gets the same ones. A search
// under Python is slower, and is of use only if the user has a compiled extension.
struct SearchQuotas {
  // A stack's later buffers have their own, so that a few loops cannot use up all.
  Quota first_buffers{256};
  Quota later_buffers{160};
  Quota python{32};
};

class Search {
 public:
  Search(const Origin& origin, std::vector<event::PointerSearch> wanted)
      : frames_(origin.backtrace.frames),
        found_(worth_finding(std::move(wanted))),
        graph_(values_of(found_), [this](uintptr_t object) { return access_to(object); }) {
    for (event::PointerSearch& search : found_) search.stack = origin.stack->id();
  }

  std::vector<event::PointerSearch> run(uint32_t most_hops) && {
    // The last frame has no caller to give its CFA.
    const size_t count = std::min(std::max<size_t>(frames_.size(), 1) - 1, kMostFrames);
    if (count > 0) stack_ = {frames_.front().sp, frames_[count].sp};
    for (uint32_t frame = 0; frame < count; ++frame) search_frame(frame);
    for (const Module* module : likely_modules()) search_statics(*module);
    graph_.expand(most_hops, kMostReads);
    for (event::PointerSearch& search : found_) {
      add_chains(search, most_hops);
      for (uint32_t frame = 0; frame < count; ++frame) add_anchors(frame, search);
      if (const Module* module = modules_->find(search.value)) {
        search.sightings.push_back(static_place(*module, search.value));
        search.sightings.back().is_address = true;
      } else {
        search.block_bytes = bytes_of_block(search);
      }
    }
    return std::move(found_);
  }

 private:
  // A register, stack slot or static address that points to an object.
  struct Root {
    event::Sighting place;
    ObjectGraph::Object object;
  };

  static std::vector<event::PointerSearch> worth_finding(std::vector<event::PointerSearch> all) {
    std::erase_if(all, [](const event::PointerSearch& search) { return search.value == 0; });
    all.resize(std::min(all.size(), kMostValues));
    return all;
  }

  static std::vector<uintptr_t> values_of(const std::vector<event::PointerSearch>& searches) {
    std::vector<uintptr_t> values(searches.size());
    std::ranges::transform(searches, values.begin(), &event::PointerSearch::value);
    return values;
  }

  // No block starts at the start of a page, and the word before that may be another mapping's.
  static uint64_t bytes_of_block(const event::PointerSearch& search) {
    if (search.value % 4096 < kWord || !is_pageable_or_pinned(search.value)) return 0;
    std::array<uintptr_t, 1> header{};
    ResidentReader reader;
    reader.read(search.value - kWord, header);
    const uint64_t bytes = heap_block_bytes(reader, search.value, header[0]);
    return bytes >= search.copied_bytes ? bytes : 0;
  }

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
  }

  void add_anchors(uint32_t frame, event::PointerSearch& search) const {
    const AddressRange slots{frames_[frame].sp, frames_[frame + 1].sp};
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
    if (const auto object = graph_.add(word, kMostDirectReads)) {
      roots_.push_back({make_place(), *object});
    }
  }

  // There may not be room for all. Those of one hop come first, and then those that cannot have
  // strayed from one object into the next.
  void add_chains(event::PointerSearch& search, uint32_t most_hops) {
    if (!graph_.aim_at(search.value)) return;
    add_chains(search, 1, false);
    for (const bool only_bounded : {true, false}) {
      for (uint32_t length = 2; length <= most_hops; ++length) {
        add_chains(search, length, only_bounded);
      }
    }
  }

  void add_chains(event::PointerSearch& search, uint32_t length, bool only_bounded) {
    // Most of the others are accidents, which cost the viewer time.
    const size_t room = length == 1 || only_bounded ? kMostSightings : kMostSightings / 2;
    for (const Root& root : roots_) {
      const auto add = [&](const ObjectGraph::Chain& chain) {
        const bool is_bounded = std::ranges::count(chain.bounds, 0) == 0;
        if (length > 1 && is_bounded != only_bounded) return true;
        search.sightings.push_back(root.place);
        search.sightings.back().hops = chain.hops;
        search.sightings.back().bounds = chain.bounds;
        return search.sightings.size() < room;
      };
      if (search.sightings.size() >= room) return;
      graph_.visit_chains(root.object, length, only_bounded, add);
    }
  }

  static bool has_room(const event::PointerSearch& search) {
    return search.sightings.size() < kMostSightings;
  }

  // Some memory must not be read. Reading managed memory would migrate it, and reading the buffer
  // that is about to be copied would fault its pages in, and so change the copy's time.
  [[nodiscard]] ObjectGraph::Access access_to(uintptr_t object) const {
    using enum ObjectGraph::Access;
    const Module* module = modules_->find(object);
    if (module != nullptr && !module->variables.contains(object)) return kNone;
    const auto is_copied = [&](const event::PointerSearch& search) {
      return object - search.value < search.copied_bytes && search.copied_bytes > kMostFrameBytes;
    };
    if (known_memory().find(object) || std::ranges::any_of(found_, is_copied)) return kNone;
    return module != nullptr || stack_.contains(object) ? kValuesOnly : kAll;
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
  ObjectGraph graph_;
  std::vector<Root> roots_;
  // The part of the stack that is searched.
  AddressRange stack_;
  std::vector<uintptr_t> words_;
};

}  // namespace

bool may_search(const KnownStack& stack) {
  SearchQuotas& quotas = ProcessLocal<SearchQuotas>::get();
  if (!captured_python_frames().empty()) return quotas.python.take();
  return (!stack.was_searched ? quotas.first_buffers : quotas.later_buffers).take();
}

std::vector<event::PointerSearch> search_pointers(const Origin& origin,
                                                  std::vector<event::PointerSearch> wanted) {
  const uint64_t start = now();
  origin.stack->was_searched = true;
  // Almost all that an interpreter's frames lead to is its own objects.
  const uint32_t most_hops = captured_python_frames().empty() ? kMostHops : 1;
  std::vector<event::PointerSearch> found = Search(origin, std::move(wanted)).run(most_hops);
  emit_stall(pb::Stall::Reason::POINTER_SEARCH, start);
  return found;
}

}  // namespace xfertrace
