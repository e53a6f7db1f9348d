// What a launcher of ranks has told this process. `xfertrace run` asks the same code, through
// viewer/native/launcher, so it may depend on nothing else of the recorder but ancestry.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace xfertrace {

// What is empty or 0 is not known.
struct RankInfo {
  std::optional<uint32_t> rank{};
  uint32_t rank_count = 0;
  // Differs with each launch, and may differ from node to node.
  std::string job{};
  // The same on every node, and may be the same for a later launch.
  std::string launch{};
  // The same for the processes of one rank of one launch.
  std::string task{};

  // A launcher that does not say how many ranks it started is taken to have started several.
  [[nodiscard]] bool has_peers() const {
    return rank && (*rank > 0 || rank_count > 1 || (rank_count == 0 && !job.empty()));
  }
};

RankInfo rank_info();

// A launcher counts the GPUs before it starts its ranks. That is no run, and gets no trace.
bool is_launcher();

}  // namespace xfertrace
