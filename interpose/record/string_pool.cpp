#include "record/string_pool.h"

#include <limits>
#include <mutex>
#include <set>
#include <string>

#include "base/locals.h"
#include "record/limits.h"

namespace xfertrace {
namespace {

class StringPool {
 public:
  const char* keep(std::string_view text, size_t most_bytes) {
    const std::lock_guard lock(mutex_);
    if (const auto known = texts_.find(text); known != texts_.end()) return known->c_str();
    if (bytes_ >= most_bytes) return nullptr;
    bytes_ += memory_for(text);
    return texts_.emplace(text).first->c_str();
  }

 private:
  std::mutex mutex_;
  std::set<std::string, std::less<>> texts_;
  size_t bytes_ = 0;
};

struct NamePool : StringPool {};

}  // namespace

const char* pooled_text(std::string_view text) {
  return ProcessLocal<StringPool>::get().keep(text, std::numeric_limits<size_t>::max());
}

const char* pooled_name(std::string_view text) {
  const char* kept = ProcessLocal<NamePool>::get().keep(text, kMostBytesOfNames);
  if (kept == nullptr) reach_limit(pb::Loss::Kind::TOO_MANY_NAMES);
  return kept;
}

}  // namespace xfertrace
