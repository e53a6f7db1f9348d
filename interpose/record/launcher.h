// Works out this process's rank and job from the variables that a launcher such as mpirun, srun or
// torchrun has set. viewer/native/launcher builds this code for `xfertrace run` too, so it may use
// only ancestry.h and the headers in base/.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace xfertrace {

// An empty string or a count of 0 means unknown.
struct RankInfo {
  std::optional<uint32_t> rank{};
  uint32_t rank_count = 0;
  // Identifies the job. It is new for each launch, but one launch may have another on each node.
  std::string job{};
  // Joins the nodes of one launch. It is the same on each of them, but a later launch may reuse it.
  std::string launch{};
  // Shared by all processes that belong to one rank of one launch.
  std::string task{};

  // A launcher that does not say how many ranks it started is taken to have started several.
  [[nodiscard]] bool has_peers() const {
    return rank && (*rank > 0 || rank_count > 1 || (rank_count == 0 && !job.empty()));
  }
};

RankInfo rank_info();

// Whether this process is itself a launcher. Some query the GPUs before they start their ranks, and
// those calls should not produce a trace.
bool is_launcher();

}  // namespace xfertrace
