#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "storage/background.h"
#include "storage/scratch.h"
#include "storage/vectors.h"
#include "storage/words.h"

namespace xfertrace {

// Passes items to a function on another thread, a batch at a time and in order. Declare it after
// all members that the function uses, so that it is destroyed before them.
template <Plain Item>
class BatchQueue {
 public:
  using Taker = std::function<void(std::span<const Item>)>;

  BatchQueue(const Workspace& workspace, size_t batch_size, Taker take)
      : batch_size_(batch_size), take_(std::move(take)), background_(workspace.has_threads) {}

  [[gnu::always_inline]] void add(const Item& item) {
    if (next_ == end_) [[unlikely]]
      make_room();
    if (is_shared_) {
      copy_non_temporal(&item, kWordsIn<Item>, next_++);
    } else {
      *next_++ = item;
    }
  }

  // Returns once the function has been given every item.
  void finish() {
    background_.wait();
    if (next_ != filling_.data()) take_({filling_.data(), next_});
    next_ = filling_.data();
  }

 private:
  // Hands over a full batch, or else enlarges the buffer. That starts small because most traces are
  // short.
  [[gnu::noinline]] void make_room() {
    size_t filled = next_ - filling_.data();
    size_t wanted = std::min((2 * filled) + 1, batch_size_);
    if (filled == batch_size_) {
      end_copies_non_temporal();
      background_.wait();
      filling_.swap(handed_);
      background_.start([this] { take_(handed_); });
      is_shared_ = background_.has_thread();
      filled = 0;
      wanted = batch_size_;
    }
    filling_.resize(wanted);
    next_ = filling_.data() + filled;
    end_ = filling_.data() + filling_.size();
  }

  // The alignment keeps what the adding thread writes off the cache lines that the other thread
  // reads.
  alignas(64) Item* next_ = nullptr;
  Item* end_ = nullptr;
  bool is_shared_ = false;
  alignas(64) size_t batch_size_;
  std::vector<Item> filling_, handed_;
  Taker take_;
  Background background_;
};

}  // namespace xfertrace
