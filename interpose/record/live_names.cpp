#include "record/live_names.h"

#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/hash.h"
#include "record/name_helper.h"

namespace xfertrace {
namespace {

struct Unsent {
  std::mutex mutex;
  std::string records;
  bool is_wanted = true;
};

struct NameCache {
  std::mutex mutex;
  NameHelper helper;
  std::unordered_map<uint64_t, LiveNames> by_key;
};

uint64_t cache_key_of(const event::Call& call, bool was_searched) {
  uint64_t hash = mix(1, call.stack);
  const auto add = [&hash](auto... values) {
    ((hash = mix(hash, static_cast<uint64_t>(values))), ...);
  };
  for (const event::Copy& copy : call.copies) {
    add(copy.direction, copy.node_stack, copy.directive, copy.role, copy.file_mapping);
    for (const uint64_t item : copy.items) add(item + 1);
    for (const event::Side* side : {&copy.source, &copy.target}) {
      add(side->label);
      if (was_searched) add(side->address, side->memory);
    }
  }
  return hash;
}

// A request is the call's id in decimal, a newline, and then records encoded as in a chunk: the
// definitions that the helper does not have yet, followed by the call.
std::string request_for(const event::Call& call, uint64_t id) {
  Unsent& unsent = ProcessLocal<Unsent>::get();
  const std::lock_guard lock(unsent.mutex);
  std::string request = std::to_string(id) + "\n" + std::exchange(unsent.records, {});
  return request.append(Encoder().encode(call));
}

// An answer has one line with the source location, and then one line for each variable.
LiveNames parse_answer(std::string_view answer) {
  std::vector<std::string> lines;
  for (size_t end = 0; (end = answer.find('\n')) != std::string_view::npos;
       answer.remove_prefix(end + 1)) {
    lines.emplace_back(answer.substr(0, end));
  }
  return {lines.front(), {lines.begin() + 1, lines.end()}};
}

}  // namespace

void keep_for_helper(std::string_view record) {
  Unsent& unsent = ProcessLocal<Unsent>::get();
  const std::lock_guard lock(unsent.mutex);
  if (unsent.is_wanted) unsent.records += record;
}

LiveNames live_names(const event::Call& call, uint64_t id, bool was_searched) {
  NameCache& cache = ProcessLocal<NameCache>::get();
  const uint64_t key = cache_key_of(call, was_searched);
  const uint64_t start = now();
  const std::lock_guard lock(cache.mutex);
  if (const auto known = cache.by_key.find(key); known != cache.by_key.end()) {
    return known->second;
  }
  if (!cache.helper.may_ask()) return {};
  const std::optional<std::string> answer = cache.helper.ask(request_for(call, id));
  emit_stall(pb::Stall::Reason::NAMING, start);
  if (answer) return cache.by_key[key] = parse_answer(*answer);
  if (!cache.helper.has_failed()) return {};
  Unsent& unsent = ProcessLocal<Unsent>::get();
  const std::lock_guard unsent_lock(unsent.mutex);
  unsent.is_wanted = false;
  return {};
}

}  // namespace xfertrace
