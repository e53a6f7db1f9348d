// The files through which `xfertrace start` and `xfertrace stop` reach a process.
// viewer/xfertrace/trace/switching.py writes them, and docs/format.md describes them.
//
// They are neither mapped nor kept open, so nothing that happens to one can harm the program.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace xfertrace {

enum class SwitchCommand : uint8_t { kStart, kStop };

// The name, in the trace's directory, of the file that holds a job's last command.
std::string job_switch_name(std::string_view job);

// The command that the job's other processes got before this one had a trace.
std::optional<SwitchCommand> command_for_job();

// A command that is waiting for this process. Acknowledging it removes its file.
std::optional<SwitchCommand> command_for_process();
void acknowledge_command();

}  // namespace xfertrace
