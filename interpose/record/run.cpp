#include "record/run.h"

#include <optional>

#include "record/ancestry.h"

namespace xfertrace {
namespace {

// A statically linked program ignores LD_PRELOAD but passes it on to its children, so it counts as
// traced if it has the variable.
bool is_traced(const ProcStatus& process) {
  constexpr const char* kRecorderFile = "libxfertrace.so";
  const std::string preload = process.initial_value("LD_PRELOAD").value_or("");
  return preload.find(kRecorderFile) != std::string::npos ||
         process.read("maps").find(kRecorderFile) != std::string::npos;
}

// Whether the process's original parent has exited. A process stays in the session of the parent
// that created it, unless it leads a session of its own.
bool is_adopted(const ProcStatus& process, const ProcStatus& parent) {
  return process.session != parent.session && process.session != process.pid;
}

// /proc does not show the memory map of a parent that has more privileges than this process.
bool is_hidden(const ProcStatus& parent) { return parent.read("maps").empty(); }

}  // namespace

Run find_run() {
  Run run;
  ProcStatus first = own_status();
  while (const std::optional<ProcStatus> parent = parent_of(first)) {
    if (parent->is_interactive_shell_of(first)) break;
    if (!is_traced(*parent)) {
      run.is_orphan = is_adopted(first, *parent) || is_hidden(*parent);
      break;
    }
    first = *parent;
    run.has_ancestor = true;
  }
  run.id = first.id();
  run.process_group = first.group_id();
  return run;
}

}  // namespace xfertrace
