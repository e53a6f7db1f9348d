#include "record/switch_files.h"

#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>

#include "base/descriptor.h"
#include "base/locals.h"
#include "framing.h"
#include "record/ancestry.h"
#include "record/settings.h"
#include "record/trace_file.h"

namespace xfertrace {
namespace {

std::string request_path(const TraceFile& trace) { return trace.path() + ".switch"; }

// A second link may have been made by anyone.
bool is_owners_alone(const struct stat& status, const TraceFile& trace) {
  return S_ISREG(status.st_mode) && status.st_uid == trace.user() && status.st_nlink == 1 &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// Returns an empty string unless only the trace's owner can have written the file. The usual case,
// that there is none, takes no descriptor, which could be the number that the program expects next.
std::string read_if_owners(const std::string& path, const TraceFile& trace) {
  constexpr off_t kMostBytes = 16 << 20;
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !is_owners_alone(status, trace)) return {};
  const Descriptor file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
  if (!file.is_open() || fstat(file.number(), &status) != 0 || !is_owners_alone(status, trace) ||
      status.st_size > kMostBytes) {
    return {};
  }
  std::string text(status.st_size, '\0');
  return pread(file.number(), text.data(), text.size(), 0) == status.st_size ? text : std::string();
}

// Removes the first line from `text`, and returns it. It is empty if it has no newline.
std::string_view take_line(std::string_view& text) {
  const size_t end = text.find('\n');
  const std::string_view line = end != std::string_view::npos ? text.substr(0, end) : "";
  text = end != std::string_view::npos ? text.substr(end + 1) : "";
  return line;
}

std::optional<SwitchCommand> take_command(std::string_view& text) {
  const std::string_view line = take_line(text);
  if (line == "start") return SwitchCommand::kStart;
  return line == "stop" ? std::optional(SwitchCommand::kStop) : std::nullopt;
}

// The line is a pid, a space and a host. A process on another host is taken to be running.
bool may_be_running(std::string_view line, const std::string& own_host) {
  pid_t pid = 0;
  const char* const end = line.data() + line.size();
  const char* const space = std::from_chars(line.data(), end, pid).ptr;
  if (pid <= 0 || space == end) return false;
  return std::string_view(space + 1, end) != own_host || kill(pid, 0) == 0;
}

}  // namespace

std::string job_switch_name(std::string_view job) {
  std::array<char, 16> digits{};
  const uint64_t hash = XXH64(job.data(), job.size(), geteuid());
  char* const end = std::to_chars(digits.begin(), digits.end(), hash, 16).ptr;
  return ".xfertrace-" + std::string(digits.begin(), end) + ".switch";
}

// A later run can have the same job id. So the command holds only while a process that got it runs.
std::optional<SwitchCommand> command_for_job() {
  const TraceFile& trace = ProcessLocal<TraceFile>::get();
  if (!trace.exists()) return std::nullopt;
  const std::string content =
      read_if_owners(settings().output_directory + "/" + trace.job_switch(), trace);
  std::string_view text = content;
  const std::optional<SwitchCommand> command = take_command(text);
  if (!command) return std::nullopt;
  for (const std::string host = host_name(); !text.empty();) {
    if (may_be_running(take_line(text), host)) return command;
  }
  return std::nullopt;
}

std::optional<SwitchCommand> command_for_process() {
  const TraceFile& trace = ProcessLocal<TraceFile>::get();
  if (!trace.exists()) return std::nullopt;
  // An NFS client remembers for up to a minute that a file was missing, unless its directory is
  // opened.
  if (trace.is_buffered()) {
    const Descriptor directory(settings().output_directory, O_RDONLY | O_DIRECTORY);
  }
  const std::string content = read_if_owners(request_path(trace), trace);
  std::string_view text = content;
  return take_command(text);
}

void acknowledge_command() { unlink(request_path(ProcessLocal<TraceFile>::get()).c_str()); }

}  // namespace xfertrace
