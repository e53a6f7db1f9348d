// Reads what /proc says about this process and its ancestors. Related processes find each other
// this way, so the recorder need not add a variable to the program's environment.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace xfertrace {

// One process, as /proc/PID/stat describes it.
struct ProcStatus {
  std::string pid{};
  // As `ps` shows it: at most 15 characters.
  std::string command{};
  std::string parent{};
  std::string group{};
  std::string session{};
  std::string start_ticks{};
  uint64_t ignored_signals = 0;

  // These ids of the process and its process group stay unique across hosts, boots and containers,
  // all of which reuse pids.
  [[nodiscard]] std::string id() const;
  [[nodiscard]] std::string group_id() const;

  // A file of /proc/PID, or the empty string if it cannot be read.
  [[nodiscard]] std::string read(const char* entry) const;

  // The variable's value in the environment that the process was started with.
  [[nodiscard]] std::optional<std::string> initial_value(const std::string& variable) const;

  // Whether this is an interactive shell, and `child` a command that was typed at its prompt.
  [[nodiscard]] bool is_interactive_shell_of(const ProcStatus& child) const;
};

// Without /proc, the result has only the pid, and the present time in place of the start time.
ProcStatus own_status();

std::optional<ProcStatus> parent_of(const ProcStatus& process);

// The process that a launcher started for one rank: this one, or an ancestor.
struct Task {
  ProcStatus process;
  // The task's parent, or the task itself if its parent cannot be seen.
  ProcStatus launcher;
  // An interactive shell stands between the launcher and this process.
  bool is_under_interactive_shell = false;
};

// Finds the task by walking up from this process for as long as the parent was started with the
// same value of `variable`, which must be one that the launcher sets.
Task find_task(const char* variable);

std::string host_name();

// Returns a hash of `text` as six hexadecimal digits, for use in an id.
std::string short_hash(std::string_view text);

}  // namespace xfertrace
