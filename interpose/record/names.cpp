#include "record/names.h"

#include <mutex>
#include <string>
#include <unordered_map>

#include "base/locals.h"
#include "record/live_names.h"

namespace xfertrace {
namespace {

struct AllNames {
  std::mutex mutex;
  std::unordered_map<std::string, uint32_t> ids;
};

// A per-thread cache, so that looking up a known name takes no lock. Its keys point into AllNames.
struct KnownNames {
  std::unordered_map<std::string_view, Name> names;
};

Name define(std::string_view text) {
  AllNames& all = ProcessLocal<AllNames>::get();
  const std::lock_guard lock(all.mutex);
  const auto [entry, is_new] = all.ids.try_emplace(std::string(text), 0);
  if (is_new) {
    entry->second = static_cast<uint32_t>(next_id<event::String>());
    emit_definition(event::String{entry->second, text});
  }
  return {entry->second, entry->first.c_str()};
}

}  // namespace

Name intern(std::string_view text) {
  auto& known = ThreadLocal<KnownNames>::get().names;
  if (const auto found = known.find(text); found != known.end()) return found->second;
  const Name name = define(text);
  known.emplace(std::string_view(name.text, text.size()), name);
  return name;
}

}  // namespace xfertrace
