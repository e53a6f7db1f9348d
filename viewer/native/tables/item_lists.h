#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "tables/output.h"

namespace xfertrace::tables {

// Interns the lists of an OpenACC directive's items: each distinct list gets a number, from 1. Any
// thread may use it.
class ItemLists {
 public:
  struct IsBefore {
    using is_transparent = void;
    bool operator()(Words a, Words b) const { return std::ranges::lexicographical_compare(a, b); }
  };
  using Numbers = std::map<std::vector<int64_t>, int64_t, IsBefore>;

  // `known` is the calling thread's own cache, which spares it the lock.
  int64_t number_of(Words items, Numbers& known) {
    if (const auto found = known.find(items); found != known.end()) return found->second;
    const std::scoped_lock lock(mutex_);
    const auto added = numbers_.try_emplace({items.begin(), items.end()}, numbers_.size() + 1);
    return known.insert(*added.first).first->second;
  }

  void write(int64_t process, Output& output) const {
    for (const auto& [items, list] : numbers_) {
      for (int64_t at = 0; at < std::ssize(items); ++at) {
        output.add(ItemRow{process, list, at, items[at]});
      }
    }
  }

 private:
  std::mutex mutex_;
  Numbers numbers_;
};

}  // namespace xfertrace::tables
