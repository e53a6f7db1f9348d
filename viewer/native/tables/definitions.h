#pragma once

#include <bitset>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "decode/decoder.h"
#include "storage/lookup.h"
#include "tables/records.h"
#include "tables/windows.h"

namespace xfertrace::tables {

// A Bloom filter with one hash function: it may claim an id that it was not given. It spares most
// ids a search.
class IdFilter {
 public:
  void add(int64_t id) { bits_[place_of(id)] = true; }
  [[nodiscard]] bool may_have(int64_t id) const { return bits_[place_of(id)]; }

 private:
  static constexpr size_t kBits = size_t{1} << 18U;

  // Consecutive ids get consecutive bits. The high bits of an id tell the threads apart, and give
  // each its own start.
  static size_t place_of(uint64_t id) { return (id + ((id >> 40U) * 40503)) % kBits; }

  std::bitset<kBits> bits_;
};

// The records that calls refer to, such as streams and blocks of memory. Any of them may stand
// anywhere in the file, or be lost.
class Definitions {
 public:
  struct Stream {
    int64_t device;
    OpenEnum<pb::Stream::Order> order;
  };
  struct Device {
    int64_t api;
    bool is_cuda, is_nvidia;
    // 0 if unknown.
    int64_t processors;
  };
  struct FileMapping {
    // The id of the first mapping of the same path.
    int64_t first;
    // What is added to an address to get the offset in the file.
    int64_t shift;
  };
  struct Global {
    int64_t name, address, end;
  };

  Definitions(const Workspace& workspace, Decoder& decoder);

  void end_of_file();

  // Null if its definition is lost.
  [[nodiscard]] const Device* device_of(const Call& call) const {
    const auto found = devices_.find(call.device);
    return found != devices_.end() ? &found->second : nullptr;
  }

  // The id of the thread that the process began with, or 0 if that made no call.
  [[nodiscard]] int64_t main_thread() const {
    const auto found = threads_.find(pid_);
    return found != threads_.end() ? found->second : 0;
  }

  // Whether copies were timed by sampling when the call began.
  [[nodiscard]] bool is_sampling(const Call& call) const;

  // The start of the last timing span of any API at or before that time, or -1.
  [[nodiscard]] int64_t timing_span_at(int64_t time) const {
    const auto next = span_starts_.upper_bound(time);
    return next == span_starts_.begin() ? -1 : *std::prev(next);
  }

  // Whether the call failed in a way that is worth telling.
  [[nodiscard]] bool is_failure(const Call& call) const;

  // Whether a block of memory or a pointer search that has been read so far may refer to the call.
  [[nodiscard]] bool may_refer_to(const Call& call) const {
    return makers_.may_have(call.id) || searchers_.may_have(call.id);
  }

  // The visitor gets the id and the first address of each block of memory that the call made.
  void visit_made_memory(const Call& call, const auto& visitor) {
    if (!makers_.may_have(call.id)) return;
    for (int64_t below = INT64_MAX;
         const Point* const made = made_memory_.latest(call.id, below);) {
      below = made->place - 1;
      visitor(made->place, made->values[0]);
    }
  }

  [[nodiscard]] int64_t searches_of(const Call& call) const {
    if (!searchers_.may_have(call.id)) return 0;
    return std::distance(searches.lower_bound({call.id, INT64_MIN}),
                         searches.upper_bound({call.id, INT64_MAX}));
  }

  // When a block of memory was freed, or the largest time if it never was.
  int64_t release_of(int64_t memory) {
    const Point* const release = releases_.exactly(0, memory);
    return release != nullptr ? release->values[0] : INT64_MAX;
  }

  // How many blocks of memory and pointer searches refer to this call, and how many refer to any
  // call.
  int64_t references_to(const Call& call);
  [[nodiscard]] int64_t references() const { return made_count_ + std::ssize(searches); }

  // Identifies the program's call into a framework, or is 0 if the stack has none. It is a hash of
  // the Python frames, or else of the frames outside the framework's library.
  [[nodiscard]] int64_t place_of(int64_t stack) const {
    const auto found = places_.find(stack);
    return found != places_.end() ? found->second : 0;
  }
  [[nodiscard]] bool has_places() const { return !places_.empty(); }

  // CUDA and OpenCL can each have an id for one device, which has one link. This is the first of
  // those ids.
  [[nodiscard]] int64_t link_of(int64_t device) const {
    const auto found = same_devices_.find(device);
    return found == same_devices_.end() ? device : found->second;
  }

  std::unordered_map<int64_t, Stream> streams;
  std::unordered_map<int64_t, FileMapping> file_mappings;
  // The string ids that name OpenCL's barrier.
  std::unordered_set<int64_t> barrier_names;
  // The call and the item of each pointer search.
  std::set<std::pair<int64_t, int64_t>> searches;
  // The size of the heap block that starts at a pointer, by the call that searched for it.
  std::map<std::pair<int64_t, int64_t>, int64_t> heap_blocks;
  // By memory id.
  std::unordered_map<int64_t, Global> globals;
  Windows windows;
  bool has_sampling = false;
  bool measures_overhead = false;

 private:
  struct Stack {
    int64_t id;
    std::vector<int64_t> modules, addresses;
  };

  void add_stack(const Table& row);
  void add_place(int64_t stack, std::span<const int64_t> modules,
                 std::span<const int64_t> addresses);
  void add_memory(const Table& row);

  std::unordered_set<int64_t> probe_names_;
  // By module.
  std::unordered_map<int64_t, bool> is_framework_;
  // Those that came before the record of one of their modules.
  std::vector<Stack> early_stacks_;
  std::unordered_map<int64_t, Device> devices_;
  std::unordered_map<int64_t, int64_t> same_devices_, places_;
  // By the system's id.
  std::unordered_map<int64_t, int64_t> threads_;
  int64_t pid_ = 0;
  std::map<std::string, int64_t> uuids_;
  // A series for each call, with a point for each block of memory that it made.
  Lookup made_memory_;
  int64_t made_count_ = 0;
  Lookup releases_;
  IdFilter makers_, searchers_;
  // By API and time: whether a span samples.
  std::map<std::pair<int64_t, int64_t>, bool> spans_;
  std::set<int64_t> span_starts_;
  std::map<std::string, int64_t> mapped_paths_;
};

}  // namespace xfertrace::tables
