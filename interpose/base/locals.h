// State that belongs to one process or one thread. It is never destroyed, because the program can
// still make GPU calls from its static destructors. A forked child ignores its parent's state and
// starts afresh, since a thread that does not exist in the child may have held a lock in it.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

namespace xfertrace {

// Incremented in the child after each fork. It needs no lock, as the child has only one thread
// then.
inline uint32_t fork_generation = 0;

// The one T of this process, constructed on first use. Two threads may race to construct it, and
// the loser's is deleted, so the constructor must have no side effects.
template <class T>
class ProcessLocal {
 public:
  static T* find() {
    Holder* holder = current_.load(std::memory_order_acquire);
    return is_ours(holder) ? &holder->value : nullptr;
  }

  [[gnu::always_inline]] static T& get() {
    Holder* holder = current_.load(std::memory_order_acquire);
    return is_ours(holder) ? holder->value : replace(holder);
  }

 private:
  struct Holder {
    uint32_t generation = fork_generation;
    T value;
  };

  // Each recorded call reaches dozens of these objects, so get() is kept small enough to inline.
  [[gnu::noinline, gnu::cold]] static T& replace(Holder* holder) {
    auto* fresh = new Holder();
    if (current_.compare_exchange_strong(holder, fresh)) return fresh->value;
    delete fresh;
    return holder->value;
  }

  static bool is_ours(const Holder* holder) {
    return holder != nullptr && holder->generation == fork_generation;
  }

  static inline std::atomic<Holder*> current_{nullptr};
};

// The T of this thread. When a thread ends, its T goes to a pool and is given, as it is, to a later
// thread. A program that starts many short threads therefore does not make the recorder grow.
template <class T>
class ThreadLocal {
 public:
  static T* find() {
    return mine_ != nullptr && mine_->generation == fork_generation ? &mine_->value : nullptr;
  }

  [[gnu::always_inline]] static T& get() {
    if (find() == nullptr) [[unlikely]] {
      adopt();
    }
    return mine_->value;
  }

 private:
  struct Holder {
    uint32_t generation = fork_generation;
    T value;
  };

  struct Pool {
    std::mutex mutex;
    std::vector<Holder*> idle;
    size_t made = 0;
    bool has_key = false;
    pthread_key_t key{};
  };

  [[gnu::noinline, gnu::cold]] static void adopt() {
    Pool& pool = ProcessLocal<Pool>::get();
    const std::lock_guard lock(pool.mutex);
    if (pool.idle.empty()) {
      pool.idle.reserve(++pool.made);  // so that give_back cannot fail
      pool.idle.push_back(new Holder());
    }
    mine_ = pool.idle.back();
    pool.idle.pop_back();
    if (!pool.has_key) pool.has_key = pthread_key_create(&pool.key, give_back) == 0;
    if (pool.has_key) pthread_setspecific(pool.key, mine_);
  }

  static void give_back(void* ended) {
    auto* holder = static_cast<Holder*>(ended);
    if (holder->generation != fork_generation) return;
    Pool& pool = ProcessLocal<Pool>::get();
    const std::lock_guard lock(pool.mutex);
    pool.idle.push_back(holder);
    mine_ = nullptr;
  }

  static inline thread_local Holder* mine_ = nullptr;
};

// Hands out the ids of one kind of record, from 1.
template <class Record>
uint64_t next_id() {
  struct Counter {
    std::atomic<uint64_t> last{0};
  };
  return ++ProcessLocal<Counter>::get().last;
}

}  // namespace xfertrace
