#include "record/labels.h"

#include "loader/thunk.h"
#include "record/kept_text.h"
#include "record/names.h"
#include "record/range_map.h"

namespace xfertrace {
namespace {

// A text enters the trace only with a copy, so that a label alone makes no file.
struct Labels {
  RangeMap<const char*> by_address;
};

}  // namespace

uint32_t label_of(const event::Side& side) {
  const Labels* labels = ProcessLocal<Labels>::find();
  if (labels == nullptr) return 0;
  auto text = labels->by_address.find(side.address);
  if (!text) text = labels->by_address.find(side.argument);
  return text ? intern(*text).id : 0;
}

void forget_labels(uint64_t address, uint64_t bytes) {
  if (Labels* labels = ProcessLocal<Labels>::find()) labels->by_address.erase(address, bytes);
}

extern "C" [[gnu::visibility("default")]] void xfertrace_label_v1(const void* address, size_t bytes,
                                                                  const char* name) {
  if (address == nullptr || bytes == 0) return;
  guarded([&] {
    if (name == nullptr || *name == '\0') return forget_labels(address_of(address), bytes);
    ProcessLocal<Labels>::get().by_address.insert(address_of(address), bytes, kept_text(name));
  });
}

}  // namespace xfertrace
