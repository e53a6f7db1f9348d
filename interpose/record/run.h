// A run is a traced process and its traced descendants. Each command that is typed at the prompt of
// an interactive shell starts a new one.
#pragma once

#include <string>

namespace xfertrace {

struct Run {
  // These two describe its first process.
  std::string id;
  std::string process_group;
  // That process's parent has exited or cannot be read, and may have been traced too.
  bool is_orphan = false;
  // The first process is an ancestor of this one.
  bool has_ancestor = false;
};

Run find_run();

}  // namespace xfertrace
