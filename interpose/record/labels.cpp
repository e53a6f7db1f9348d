#include "record/labels.h"

#include <atomic>

#include "base/range_map.h"
#include "linker/fork_guard.h"
#include "record/guarded.h"
#include "record/live_names.h"
#include "record/recent_names.h"
#include "record/string_pool.h"
#include "record/view_labels.h"

namespace xfertrace {
namespace {

// A label's text is written to the trace only when a copy uses it, so that a process that sets
// labels but never uses a GPU gets no trace file.
using Labels = RangeMap<const char*>;
constinit std::atomic<Labels*> all_labels{nullptr};

struct LabelNames : RecentNames {};

Labels& labels_to_add_to() {
  Labels* known = all_labels;
  if (known != nullptr) return *known;
  auto* fresh = new Labels();
  if (all_labels.compare_exchange_strong(known, fresh)) return *fresh;
  delete fresh;
  return *known;
}

uint32_t programs_label_of(const event::Side& side) {
  const Labels* labels = all_labels.load(std::memory_order_acquire);
  if (labels == nullptr) return 0;
  auto text = labels->find(side.address);
  if (!text) text = labels->find(side.argument);
  return text ? ProcessLocal<LabelNames>::get().id_of(*text, emit_definition<event::String>) : 0;
}

void forget_programs_labels(uint64_t address, uint64_t bytes) {
  Labels* labels = all_labels;
  if (labels == nullptr) return;
  const ForkGuard guard;
  labels->erase(address, bytes);
}

}  // namespace

uint32_t label_of(const event::Side& side) {
  if (const uint32_t label = programs_label_of(side)) return label;
  return view_label_at(side.address);
}

void forget_labels(uint64_t address, uint64_t bytes) {
  forget_programs_labels(address, bytes);
  forget_view_labels(address, bytes);
}

void inherit_labels() {
  if (Labels* labels = all_labels; labels != nullptr && !labels->adopt_after_fork()) {
    all_labels = nullptr;
  }
}

extern "C" [[gnu::visibility("default")]] void xfertrace_label_v1(const void* address, size_t bytes,
                                                                  const char* name) {
  if (address == nullptr || bytes == 0) return;
  guarded([&] {
    const char* text = name != nullptr && *name != '\0' ? pooled_name(name) : nullptr;
    // A null name removes the label. So does a name that cannot be stored, since the old label
    // would now be wrong.
    if (text == nullptr) return forget_programs_labels(address_of(address), bytes);
    const ForkGuard guard;
    labels_to_add_to().insert(address_of(address), bytes, text);
  });
}

}  // namespace xfertrace
