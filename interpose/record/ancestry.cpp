#include "record/ancestry.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdio>
#include <tuple>
#include <vector>

#include "base/descriptor.h"
#include "base/environment.h"

namespace xfertrace {
namespace {

std::string read_proc(const std::string& entry) {
  const Descriptor file("/proc/" + entry, O_RDONLY);
  std::string text;
  std::array<char, 4096> block{};
  while (file.is_open()) {
    const ssize_t count = read(file.number(), block.data(), block.size());
    if (count <= 0) break;
    text.append(block.data(), static_cast<size_t>(count));
  }
  return text;
}

std::optional<ProcStatus> read_proc_status(const std::string& process) {
  const std::string text = read_proc(process + "/stat");
  const size_t open = text.find(" (");
  const size_t close = text.rfind(") ");
  if (open == std::string::npos || close == std::string::npos) return std::nullopt;
  // proc(5) numbers the fields from 1, and the third is the first after the command.
  std::vector<std::string> fields(3);
  for (size_t at = close + 2, end = 0; end != std::string::npos; at = end + 1) {
    end = text.find(' ', at);
    fields.push_back(text.substr(at, end - at));
  }
  if (fields.size() <= 33) return std::nullopt;
  return ProcStatus{.pid = text.substr(0, open),
                    .command = text.substr(open + 2, close - open - 2),
                    .parent = fields[4],
                    .group = fields[5],
                    .session = fields[6],
                    .start_ticks = fields[22],
                    .ignored_signals = std::strtoull(fields[33].c_str(), nullptr, 10)};
}

// Containers that start together can have the same host name, pids and start times, and so can two
// boots of one virtual machine.
std::string boot_and_pid_namespace(const std::string& pid) {
  std::array<char, 64> name{};
  const bool is_named = readlink(("/proc/" + pid + "/ns/pid").c_str(), name.data(), 63) > 0;
  return short_hash(read_proc("sys/kernel/random/boot_id") + (is_named ? name.data() : ""));
}

}  // namespace

std::string ProcStatus::id() const {
  return host_name() + "-" + pid + "-" + start_ticks + "-" + boot_and_pid_namespace(pid);
}

std::string ProcStatus::group_id() const {
  return host_name() + "-" + group + "-" + boot_and_pid_namespace(pid);
}

std::string ProcStatus::read(const char* entry) const { return read_proc(pid + "/" + entry); }

std::optional<std::string> ProcStatus::initial_value(const std::string& variable) const {
  const std::string entries = '\0' + read("environ");
  const size_t at = entries.find('\0' + variable + '=');
  if (at == std::string::npos) return std::nullopt;
  const size_t start = at + variable.size() + 2;
  return entries.substr(start, entries.find('\0', start) - start);
}

// An interactive shell puts each command in a new process group. That alone is no proof, since a
// command in a script can make its own group, as `timeout` does. But only an interactive shell also
// ignores the job control signals.
bool ProcStatus::is_interactive_shell_of(const ProcStatus& child) const {
  constexpr std::array kShells = {"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish"};
  constexpr uint64_t kJobControl = uint64_t{1} << (SIGTSTP - 1U) | uint64_t{1} << (SIGTTOU - 1U);
  return group != child.group && (ignored_signals & kJobControl) != 0 &&
         std::ranges::count(kShells, command) > 0;
}

ProcStatus own_status() {
  if (std::optional<ProcStatus> status = read_proc_status("self")) return *std::move(status);
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return {.pid = std::to_string(getpid()), .start_ticks = std::to_string(time.count())};
}

std::optional<ProcStatus> parent_of(const ProcStatus& process) {
  return process.parent.empty() ? std::nullopt : read_proc_status(process.parent);
}

Task find_task(const char* variable) {
  const std::string value = environment(variable);
  const ProcStatus self = own_status();
  Task task{.process = self, .launcher = self};
  while (const std::optional<ProcStatus> parent = parent_of(task.process)) {
    task.launcher = *parent;
    if (parent->initial_value(variable) != value) break;
    task.is_under_interactive_shell =
        task.is_under_interactive_shell || parent->is_interactive_shell_of(task.process);
    task.process = *parent;
  }
  return task;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string short_hash(std::string_view text) {
  std::array<char, 7> digits{};
  std::ignore = std::snprintf(digits.data(), digits.size(), "%06zx",
                              std::hash<std::string_view>{}(text) & 0xFFFFFFU);
  return digits.data();
}

}  // namespace xfertrace
