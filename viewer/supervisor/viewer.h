#pragma once

#include "process.h"

namespace xfertrace::supervisor {

// A process of the Python viewer. When memory or threads run out, Python, DuckDB or the dynamic
// linker may abort, or exit with status 1, and write many lines before any code of ours can step
// in. The supervisor turns such an ending into one line and status 2, and removes the scratch
// files. viewer/xfertrace/supervisor.py is the other half of this.
class Viewer {
 public:
  // With a `plan` descriptor, `run` writes its plan there.
  Viewer(const Words& command, SignalSet blocked, int plan = -1);

  [[nodiscard]] pid_t pid() const { return pid_; }

  // Takes the viewer's status from waitpid, and returns the one that the command should have.
  [[nodiscard]] int conclude(int status) const;

 private:
  // What libraries write to descriptor 2. The viewer's own messages go to the real standard error.
  int library_output_;
  int scratch_list_;
  pid_t pid_;
};

// Removes the paths in reverse order. One that ends in a slash is removed only if it is an empty
// directory.
void remove_scratch(const Words& paths);

}  // namespace xfertrace::supervisor
