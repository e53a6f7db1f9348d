// A run is a traced process and its traced descendants. Each command that is typed at the prompt of
// an interactive shell starts a new one.
#pragma once

#include <string>

namespace xfertrace {

struct Run {
  // The ids of the run's first process, and of that process's group.
  std::string id;
  std::string process_group;
  // Whether the first process's parent has exited or cannot be read. If so, the parent may have
  // been traced too, and this run may be part of a larger one.
  bool is_orphan = false;
  // Whether the first process is an ancestor of this one, and not this process itself.
  bool has_ancestor = false;
};

Run find_run();

}  // namespace xfertrace
