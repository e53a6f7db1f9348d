#include "origin/object_graph.h"

#include <algorithm>

#include "origin/heap_block.h"

namespace xfertrace {
namespace {

constexpr size_t kPointerBytes = sizeof(uintptr_t);
// How much is read of an object whose end is not known, and of one whose end is.
constexpr size_t kGuessedWords = 128;
constexpr size_t kMostWords = 2048;
// A block's header, and before that room for the counts of `make_shared` or of `new[]`.
constexpr size_t kWordsBefore = 3;
constexpr uint32_t kUnreachable = UINT32_MAX - 1;

bool may_be_pointer(uintptr_t word) {
  constexpr uintptr_t kLowest = 0x10000;
  constexpr uintptr_t kHighest = uintptr_t{1} << 47U;
  return word % kPointerBytes == 0 && word >= kLowest && word < kHighest;
}

}  // namespace

std::span<const uintptr_t> ObjectGraph::read(uintptr_t address, uint64_t& bound) {
  // The words before a page's start may be in another mapping, which must be left alone.
  const size_t before = std::min(kWordsBefore, address % 4096 / kPointerBytes);
  buffer_.resize(before + kGuessedWords);
  const std::span<const uintptr_t> all = reader_.read(address - (before * kPointerBytes), buffer_);
  if (all.size() <= before) return {};
  for (size_t skipped = 0; skipped < before && bound == 0; ++skipped) {
    const size_t first = before - skipped;
    const uint64_t inside = skipped * kPointerBytes;
    const uint64_t bytes =
        heap_block_bytes(reader_, address - inside, all[first - 1], all.subspan(first));
    bound = bytes - std::min(bytes, inside);
  }
  const std::span<const uintptr_t> words = all.subspan(before);
  const size_t count = bound / kPointerBytes;
  if (count == 0) return words;
  if (count <= words.size()) return words.first(count);
  // A long block that starts with no pointer is an array of numbers.
  if (std::ranges::none_of(words, may_be_pointer)) return words;
  buffer_.resize(std::min(count, kMostWords));
  return reader_.read(address, buffer_);
}

std::optional<ObjectGraph::Object> ObjectGraph::add(uintptr_t word, size_t most_reads) {
  if (!may_be_pointer(word)) return std::nullopt;
  if (const auto seen = tried_.find(word); seen != tried_.end()) return seen->second;
  const Access access = tried_.size() < most_reads ? access_(word) : Access::kNone;
  if (access == Access::kNone) return std::nullopt;

  std::optional<Object>& object = tried_[word];
  Node node(&arena_);
  const std::span<const uintptr_t> words = read(word, node.bound);
  if (words.empty()) return std::nullopt;
  for (uint32_t index = 0; index < words.size(); ++index) {
    const Word own{static_cast<uint32_t>(index * kPointerBytes), words[index]};
    if (own.value == 0) continue;
    if (std::ranges::find(wanted_, own.value) != wanted_.end()) {
      node.wanted.push_back(own);
    } else if (access == Access::kAll && may_be_pointer(own.value)) {
      node.pointers.push_back(own);
    }
  }
  nodes_.push_back(std::move(node));
  return object = static_cast<Object>(nodes_.size() - 1);
}

void ObjectGraph::follow_pointers(Object object, size_t most_reads) {
  // Pairs of small integers look like pointers, and an array of them would use up all the reads.
  int failures_left = 4;
  // Adding a node can move the others.
  const std::pmr::vector<Word> pointers = std::move(nodes_[object].pointers);
  for (const Word& pointer : pointers) {
    const size_t known = nodes_.size();
    const size_t tried = tried_.size();
    if (const std::optional<Object> target = add(pointer.value, most_reads)) {
      if (*target == known) nodes_.back().depth = nodes_[object].depth + 1;
      nodes_[object].edges.push_back({pointer.offset, *target});
    } else if (tried_.size() > tried && --failures_left == 0) {
      return;
    }
  }
}

void ObjectGraph::expand(uint32_t most_hops, size_t most_reads) {
  most_hops_ = most_hops;
  // Beyond an object whose end is unknown lie its neighbours, whose pointers are mostly of no use.
  // So at each depth, the reads go first to the objects whose end is known.
  for (uint32_t depth = 1; depth < most_hops; ++depth) {
    for (const bool is_bounded : {true, false}) {
      for (Object object = 0; object < nodes_.size(); ++object) {
        const Node& node = nodes_[object];
        if (node.depth == depth && (node.bound != 0) == is_bounded) {
          follow_pointers(object, most_reads);
        }
      }
    }
  }
}

bool ObjectGraph::aim_at(uintptr_t value) {
  aim_ = value;
  bool is_held = false;
  for (Node& node : nodes_) {
    const bool holds = std::ranges::find(node.wanted, value, &Word::value) != node.wanted.end();
    node.distance = holds ? 1 : kUnreachable;
    is_held = is_held || holds;
  }
  for (uint32_t round = 1; is_held && round < most_hops_; ++round) {
    for (Node& node : nodes_) {
      for (const Edge& edge : node.edges) {
        node.distance = std::min(node.distance, nodes_[edge.target].distance + 1);
      }
    }
  }
  return is_held;
}

bool ObjectGraph::visit_chains(Object from, uint32_t length, bool only_bounded,
                               const std::function<bool(const Chain&)>& visitor) {
  Node& node = nodes_[from];
  if (node.distance > length || node.is_on_chain || (only_bounded && node.bound == 0)) return true;
  node.is_on_chain = true;
  chain_.bounds.push_back(node.bound);
  chain_.hops.push_back(0);
  const auto ends_here = [&](const Word& word) {
    chain_.hops.back() = word.offset;
    return word.value != aim_ || visitor(chain_);
  };
  const auto goes_on = [&](const Edge& edge) {
    chain_.hops.back() = edge.offset;
    return visit_chains(edge.target, length - 1, only_bounded, visitor);
  };
  const bool wants_more = length == 1 ? std::ranges::all_of(node.wanted, ends_here)
                                      : std::ranges::all_of(node.edges, goes_on);
  chain_.hops.pop_back();
  chain_.bounds.pop_back();
  node.is_on_chain = false;
  return wants_more;
}

}  // namespace xfertrace
