// The objects that a program's variables lead to, and the chains of pointers among them that end in
// a wanted value. No types are known here, so any word that can be read through counts as a
// pointer. The viewer drops the chains that the program's types do not allow.
#pragma once

#include <cstdint>
#include <functional>
#include <memory_resource>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "origin/resident_reader.h"

namespace xfertrace {

class ObjectGraph {
 public:
  enum class Access {
    kNone,
    // The memory holds variables, which are searched in their own right. So its pointers are not
    // followed from here.
    kValuesOnly,
    kAll,
  };
  // `Sighting.hops` and `Sighting.bounds` of trace.proto.
  struct Chain {
    std::vector<uint64_t> hops, bounds;
  };
  using Object = uint32_t;

  ObjectGraph(std::vector<uintptr_t> wanted, std::function<Access(uintptr_t)> access)
      : wanted_(std::move(wanted)), access_(std::move(access)) {}

  // Reads the object that `word` points to, unless `most_reads` have been tried.
  std::optional<Object> add(uintptr_t word, size_t most_reads);

  // Adds what the objects so far point to, breadth first, up to chains of `most_hops`.
  void expand(uint32_t most_hops, size_t most_reads);

  // Prepares `visit_chains` for one of the wanted values. Returns whether any object holds it.
  bool aim_at(uintptr_t value);

  // Visits the chains of exactly `length` hops from an object, until the visitor returns false.
  // With `only_bounded`, they pass only through objects whose end is known.
  bool visit_chains(Object from, uint32_t length, bool only_bounded,
                    const std::function<bool(const Chain&)>& visitor);

 private:
  struct Word {
    uint32_t offset;
    uintptr_t value;
  };
  struct Edge {
    uint32_t offset;
    Object target;
  };
  struct Node {
    explicit Node(std::pmr::memory_resource* arena)
        : wanted(arena), pointers(arena), edges(arena) {}

    uint64_t bound = 0;
    uint32_t depth = 1;
    std::pmr::vector<Word> wanted, pointers;
    std::pmr::vector<Edge> edges;
    // The fewest hops to the value that is aimed at.
    uint32_t distance = 0;
    bool is_on_chain = false;
  };

  std::span<const uintptr_t> read(uintptr_t address, uint64_t& bound);
  void follow_pointers(Object object, size_t most_reads);

  std::vector<uintptr_t> wanted_;
  std::function<Access(uintptr_t)> access_;
  // Thousands of small blocks would be slow to allocate, and would change the program's heap.
  std::pmr::monotonic_buffer_resource arena_{size_t{64} << 10U};
  std::vector<Node> nodes_;
  // By address, including those that could not be read.
  std::pmr::unordered_map<uintptr_t, std::optional<Object>> tried_{&arena_};
  ResidentReader reader_{&arena_};
  std::vector<uintptr_t> buffer_;
  uint32_t most_hops_ = 1;
  uintptr_t aim_ = 0;
  Chain chain_;
};

}  // namespace xfertrace
