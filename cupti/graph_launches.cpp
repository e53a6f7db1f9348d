#include "graph_launches.h"

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/clock.h"
#include "base/locals.h"

namespace xfertrace::cupti {
namespace {

// A program can make graphs without end. Records come within seconds, so old entries are of no use.
constexpr size_t kMostGraphs = 4096;

struct GraphLaunches {
  std::mutex mutex;
  std::unordered_map<CUgraphExec, uint64_t> last;
  // By the correlation id of a graph's last launch: when the records went off after that.
  std::map<uint64_t, uint64_t> exposed_since;
  std::atomic<bool> has_exposed{false};
};

}  // namespace

void note_graph_launch(CUgraphExec graph, uint64_t correlation) {
  GraphLaunches& launches = ProcessLocal<GraphLaunches>::get();
  const std::lock_guard lock(launches.mutex);
  if (launches.last.size() > kMostGraphs) launches.last.clear();
  launches.last[graph] = correlation;
}

bool note_end_of_kernel_records() {
  GraphLaunches& launches = ProcessLocal<GraphLaunches>::get();
  const std::lock_guard lock(launches.mutex);
  if (launches.last.empty()) return false;
  for (const auto& [graph, correlation] : std::exchange(launches.last, {})) {
    launches.exposed_since.emplace(correlation, now());
  }
  while (launches.exposed_since.size() > kMostGraphs) {
    launches.exposed_since.erase(launches.exposed_since.begin());
  }
  launches.has_exposed = true;
  return true;
}

bool may_be_overwritten(uint64_t correlation, uint64_t end) {
  GraphLaunches& launches = ProcessLocal<GraphLaunches>::get();
  if (!launches.has_exposed) return false;
  const std::lock_guard lock(launches.mutex);
  const auto exposed = launches.exposed_since.find(correlation);
  return exposed != launches.exposed_since.end() && end > exposed->second;
}

}  // namespace xfertrace::cupti
