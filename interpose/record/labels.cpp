#include "record/labels.h"

#include <cerrno>
#include <set>
#include <string>

#include "record/locals.h"
#include "record/names.h"
#include "record/range_map.h"

namespace xfertrace {
namespace {

// A text enters the trace only with a copy, so that a label alone makes no file.
struct Labels {
  RangeMap<const std::string*> by_address;
  std::mutex mutex;
  std::set<std::string> texts;
};

}  // namespace

uint32_t label_of(const event::Side& side) {
  const Labels* labels = ProcessLocal<Labels>::find();
  if (labels == nullptr) return 0;
  auto text = labels->by_address.find(side.address);
  if (!text) text = labels->by_address.find(side.argument);
  return text ? intern(**text).id : 0;
}

void forget_labels(uint64_t address, uint64_t bytes) {
  if (Labels* labels = ProcessLocal<Labels>::find()) labels->by_address.erase(address, bytes);
}

extern "C" [[gnu::visibility("default")]] void xfertrace_label_v1(const void* address, size_t bytes,
                                                                  const char* name) {
  if (address == nullptr || bytes == 0) return;
  const int error = errno;
  try {
    Labels& labels = ProcessLocal<Labels>::get();
    const std::lock_guard lock(labels.mutex);
    labels.by_address.erase(address_of(address), bytes);
    if (name != nullptr && *name != '\0') {
      labels.by_address.insert(address_of(address), bytes, &*labels.texts.emplace(name).first);
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the array keeps its other name
  }
  errno = error;
}

}  // namespace xfertrace
