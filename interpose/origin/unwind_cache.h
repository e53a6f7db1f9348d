// Recognises a call stack without unwinding it.
//
// Unwinding is slow, because each step needs a rule look-up and the loads of the step before. But
// from a given start, its result depends only on the stack words that it reads. So the cache keeps
// the addresses and values of those words. If the same values are there again, the stack is the
// same.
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

// Stacks that share their inner frames share entries, as in a radix tree. An entry holds the
// remaining words of one walk. At the first word that differs, its position and its actual value
// give the key of the next entry. The entries are kept in a direct-mapped table.
class UnwindCache {
 public:
  struct Position {
    uint64_t key;
    size_t shared_words = 0;
  };

  // Returns the signature of the present stack. On a miss it returns 0, and leaves `position` where
  // add() should store the walk. The caller's initial key must determine the address of the first
  // word, and must ensure that all the words lie in this thread's stack.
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
    // This goes into the keys of the entry's children, and is new each time the entry is stored. An
    // evicted key can return with other words, and the old entry's children must not match then.
    uint64_t salt = 0;
    uint64_t signature = 0;
    std::vector<StackWord> words;
  };

  std::array<Entry, 1024> entries_{};
  uint64_t added_ = 0;
};

}  // namespace xfertrace
