// String ids for names of which a program can make any number, such as "step 17". Only the recent
// ones are remembered. One that comes back after that is defined again, under a new id.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "base/locals.h"
#include "record/events.h"
#include "record/string_pool.h"

namespace xfertrace {

class RecentNames {
 public:
  // Returns the name's string id. For a new name, it calls `define` to write the record.
  uint32_t id_of(std::string_view text, void (*define)(const event::String&)) {
    constexpr size_t kMostBytes = size_t{2} << 20U;
    const std::lock_guard lock(mutex_);
    if (const auto known = ids_.find(text); known != ids_.end()) return known->second;
    if (bytes_ >= kMostBytes) {
      ids_.clear();
      bytes_ = 0;
    }
    const auto id = static_cast<uint32_t>(next_id<event::String>());
    define({id, text, true});
    ids_.emplace(text, id);
    bytes_ += memory_for(text);
    return id;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, uint32_t, std::less<>> ids_;
  size_t bytes_ = 0;
};

}  // namespace xfertrace
