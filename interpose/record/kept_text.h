#pragma once

#include <mutex>
#include <set>
#include <string>

#include "record/locals.h"

namespace xfertrace {

// A copy of the program's text that lasts for good. Unlike intern(), it makes no trace file.
inline const char* kept_text(const char* text) {
  struct Kept {
    std::mutex mutex;
    std::set<std::string, std::less<>> texts;
  };
  Kept& kept = ProcessLocal<Kept>::get();
  const std::lock_guard lock(kept.mutex);
  return kept.texts.emplace(text).first->c_str();
}

}  // namespace xfertrace
