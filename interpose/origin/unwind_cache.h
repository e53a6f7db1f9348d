// Walking a stack is a chain of dependent loads and look-ups. But from a given start, a walk is
// decided by the words that it reads, so finding the same words again proves the same stack.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/hash.h"

namespace xfertrace {

struct StackWord {
  const uintptr_t* address;
  uintptr_t value;
};

// A trie. An entry holds the rest of one walk, and the word at which a stack departs from it leads
// to the next entry.
class UnwindCache {
 public:
  struct Position {
    uint64_t key;
    size_t shared_words = 0;
  };

  // The walk's signature, or 0 with `place` left where the walk belongs. The first key must
  // determine the address of the first word, and that all words lie in this thread's stack.
  [[gnu::no_sanitize("address", "thread")]] uint64_t find(Position& position) const {
    for (;;) {
      const Entry& entry = entries_[position.key % entries_.size()];
      if (entry.key != position.key) return 0;
      const StackWord* const first = entry.words.data();
      const StackWord* const end = first + entry.words.size();
      const StackWord* word = first;
      while (word != end && *word->address == word->value) ++word;
      if (word == end) return entry.signature;
      position.shared_words += word - first + 1;
      position.key = mix(mix(entry.salt, position.shared_words), *word->address);
    }
  }

  void add(const Position& position, std::span<const StackWord> words, uint64_t signature) {
    if (position.shared_words > words.size()) return;
    Entry& entry = entries_[position.key % entries_.size()];
    entry.words.assign(words.begin() + static_cast<ptrdiff_t>(position.shared_words), words.end());
    entry.key = position.key;
    entry.salt = mix(position.key, mix(1, ++added_));
    entry.signature = signature;
  }

  void clear() { entries_ = {}; }

 private:
  struct Entry {
    uint64_t key = 0;
    // An evicted entry can come back with other words. What branched from the old must not follow.
    uint64_t salt = 0;
    uint64_t signature = 0;
    std::vector<StackWord> words;
  };

  std::array<Entry, 1024> entries_{};
  uint64_t added_ = 0;
};

}  // namespace xfertrace
