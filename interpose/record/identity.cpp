#include "record/identity.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <optional>

#include "record/descriptor.h"
#include "record/lifetime.h"
#include "record/settings.h"

namespace xfertrace {
namespace {

std::string read_proc(const std::string& process, const char* entry) {
  const Descriptor file("/proc/" + process + "/" + entry, O_RDONLY);
  std::string text;
  std::array<char, 4096> block{};
  while (file.is_open()) {
    const ssize_t count = read(file.number(), block.data(), block.size());
    if (count <= 0) break;
    text.append(block.data(), static_cast<size_t>(count));
  }
  return text;
}

struct Status {
  std::string pid;
  std::string command;
  std::string parent;
  std::string group;
  std::string start_ticks;
};

std::optional<Status> read_status(const std::string& process) {
  const std::string text = read_proc(process, "stat");
  const size_t open = text.find(" (");
  const size_t close = text.rfind(") ");
  if (open == std::string::npos || close == std::string::npos) return std::nullopt;
  std::vector<std::string> fields;  // from the third of proc(5) on
  for (size_t at = close + 2, end = 0; end != std::string::npos; at = end + 1) {
    end = text.find(' ', at);
    fields.push_back(text.substr(at, end - at));
  }
  if (fields.size() < 20) return std::nullopt;
  return Status{text.substr(0, open), text.substr(open + 2, close - open - 2), fields[1], fields[2],
                fields[19]};
}

// An interactive shell gives each command a process group, and each such command is a run.
bool is_prompt_of(const Status& parent, const Status& child) {
  constexpr std::array kShells = {"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish"};
  return parent.group != child.group && std::ranges::count(kShells, parent.command) > 0;
}

bool is_traced(const Status& process) {
  return read_proc(process.pid, "maps").find("/libxfertrace.so") != std::string::npos;
}

// Asking /proc leaves the program's environment as it was.
std::string first_traced_ancestor() {
  std::optional<Status> first = read_status("self");
  if (!first)
    return host_name() + "-" + std::to_string(getpid()) + "-" + std::to_string(start_time());
  for (auto parent = read_status(first->parent);
       parent && !is_prompt_of(*parent, *first) && is_traced(*parent);
       parent = read_status(first->parent)) {
    first = parent;
  }
  return host_name() + "-" + first->pid + "-" + first->start_ticks;
}

// Only ids that differ with each launch will do: one Slurm allocation, or one step that is an
// interactive shell, can hold many runs.
std::string launcher_job() {
  for (const char* name : {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}) {
    const std::string job = environment(name);
    if (!job.empty() && !environment("OMPI_COMM_WORLD_RANK").empty()) return "mpi-" + job;
  }
  if (std::strtol(environment("SLURM_STEP_NUM_TASKS").c_str(), nullptr, 10) > 1 &&
      environment("SLURM_PTY_PORT").empty()) {
    return "slurm-" + environment("SLURM_JOB_ID") + "." + environment("SLURM_STEP_ID");
  }
  return {};
}

std::string job() {
  if (!settings().job.empty()) return settings().job;
  const std::string launcher = launcher_job();
  return launcher.empty() ? first_traced_ancestor() : launcher;
}

uint32_t rank_plus_one() {
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    const std::string text = environment(name);
    char* end = nullptr;
    const long rank = std::strtol(text.c_str(), &end, 10);
    if (!text.empty() && *end == '\0' && rank >= 0) return static_cast<uint32_t>(rank) + 1;
  }
  return 0;
}

}  // namespace

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

event::Process describe_process() {
  return {.pid = static_cast<uint32_t>(getpid()),
          .parent_pid = static_cast<uint32_t>(getppid()),
          .host = host_name(),
          .arguments = read_proc("self", "cmdline"),
          .directory = settings().start_directory,
          .job = job(),
          .rank_plus_one = rank_plus_one(),
          .start_time = start_time()};
}

}  // namespace xfertrace
