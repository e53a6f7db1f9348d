#include "record/identity.h"

#include <unistd.h>

#include <atomic>

#include "record/launcher.h"
#include "record/lifetime.h"
#include "record/run.h"
#include "record/settings.h"

namespace xfertrace {
namespace {

std::atomic<int64_t> described_rank = -1;

struct Membership {
  Run run;
  std::string job;
  pb::Process::JobSource source;
  std::string task;
};

Membership find_membership(const Placement& placed) {
  using enum pb::Process::JobSource;
  const Run run = find_run();
  const std::string task = placed.task.empty() ? run.id : placed.task;
  if (!settings().job.empty()) return {run, settings().job, SETTING, task};
  if (!placed.job.empty()) return {run, placed.job, LAUNCHER, task};
  return {run, run.id, run.is_orphan ? ORPHAN : ANCESTOR, task};
}

// A forked child inherits it, as a daemon has lost the ancestors that it was worked out from.
const Membership& membership(const Placement& placed) {
  static std::atomic<const Membership*> known = nullptr;
  if (known == nullptr) known = new Membership(find_membership(placed));
  return *known;
}

}  // namespace

event::Process describe_process() {
  const Placement placed = placement();
  described_rank = placed.has_peers() ? int64_t{placed.rank.value_or(0)} : -1;
  const Membership& member = membership(placed);
  return {.pid = static_cast<uint32_t>(getpid()),
          .parent_pid = static_cast<uint32_t>(getppid()),
          .host = host_name(),
          .arguments = own_status().read("cmdline"),
          .directory = settings().start_directory,
          .job = member.job,
          .rank_plus_one = placed.rank ? *placed.rank + 1 : 0,
          .rank_count = placed.rank_count,
          .launch = placed.launch,
          .task = member.task,
          .process_group = member.run.process_group,
          .job_source = member.source,
          .is_child_with_default_output = member.run.has_ancestor && !settings().is_output_given,
          .start_time = start_time()};
}

std::optional<uint32_t> rank_among_several() {
  const int64_t rank = described_rank;
  if (rank < 0) return std::nullopt;
  return static_cast<uint32_t>(rank);
}

}  // namespace xfertrace
