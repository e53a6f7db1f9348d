#include "record/identity.h"

#include <unistd.h>

#include <atomic>

#include "record/launcher.h"
#include "record/lifetime.h"
#include "record/run.h"
#include "record/settings.h"
#include "record/switch_files.h"

namespace xfertrace {
namespace {

std::atomic<int64_t> described_rank = -1;

struct Membership {
  Run run;
  std::string job;
  pb::Process::JobSource source;
  std::string task;
};

Membership find_membership(const RankInfo& info) {
  using enum pb::Process::JobSource;
  const Run run = find_run();
  const std::string task = info.task.empty() ? run.id : info.task;
  if (!settings().job.empty()) return {run, settings().job, SETTING, task};
  if (!info.job.empty()) return {run, info.job, LAUNCHER, task};
  return {run, run.id, run.is_orphan ? ORPHAN : ANCESTOR, task};
}

// This is worked out once, and a forked child inherits it. A daemon could not work it out again,
// because the ancestors that it depends on have exited.
const Membership& membership(const RankInfo& info) {
  static std::atomic<const Membership*> known = nullptr;
  if (known == nullptr) known = new Membership(find_membership(info));
  return *known;
}

}  // namespace

event::Process describe_process() {
  const RankInfo info = rank_info();
  described_rank = info.has_peers() ? int64_t{info.rank.value_or(0)} : -1;
  const Membership& member = membership(info);
  return {.pid = static_cast<uint32_t>(getpid()),
          .parent_pid = static_cast<uint32_t>(getppid()),
          .host = host_name(),
          .arguments = own_status().read("cmdline"),
          .directory = settings().start_directory,
          .job = member.job,
          .rank_plus_one = info.rank ? *info.rank + 1 : 0,
          .rank_count = info.rank_count,
          .launch = info.launch,
          .task = member.task,
          .process_group = member.run.process_group,
          .job_source = member.source,
          .is_child_with_default_output = member.run.has_ancestor && !settings().is_output_given,
          .start_time = start_time(),
          .job_switch = job_switch_name(member.job)};
}

std::optional<uint32_t> rank_among_several() {
  const int64_t rank = described_rank;
  if (rank < 0) return std::nullopt;
  return static_cast<uint32_t>(rank);
}

}  // namespace xfertrace
