// A framework makes a blocking copy from two calls: an asynchronous copy, and a wait for it.
// PyTorch does so in `.to()` and `.item()`. The user wrote one copy, so the two count as one.
//
// They are known by their stacks. Both calls are made during the same Python instruction, or the
// same call into a framework's library, so no code of the user's runs between them.
#pragma once

#include <unordered_map>

#include "storage/lookup.h"
#include "tables/definitions.h"

namespace xfertrace::tables {

class AwaitedCopies {
 public:
  // The time between the two calls, which belongs to neither. It is empty for any other copy.
  struct Gap {
    int64_t start = 0, finish = 0;
  };

  AwaitedCopies(const Workspace& workspace, const Definitions& definitions)
      : definitions_(definitions), pairs_(workspace) {}

  // Whether the trace can have any. If so, `survey` must see all commands in the order of their
  // starts, before `joined` is used.
  [[nodiscard]] bool are_possible() const { return definitions_.has_places(); }
  void survey(const Command& command);

  // Returns the command, or for such a copy one that blocks until the end of its wait. That is
  // valid until the next use.
  Command joined(const Command& command) {
    gap_ = {};
    is_joined_wait_ = false;
    return has_pairs_ ? look_up(command) : command;
  }
  // These two describe the last command that was given to `joined`.
  [[nodiscard]] Gap gap() const { return gap_; }
  [[nodiscard]] bool is_joined_wait() const { return is_joined_wait_; }

 private:
  struct LastCopy {
    int64_t id, finish, stream, event, place;
  };

  Command look_up(const Command& command);

  const Definitions& definitions_;
  // For each thread whose last call was an asynchronous copy.
  std::unordered_map<int64_t, LastCopy> last_copies_;
  // The wait's start and finish, under the id of each of the two calls.
  Lookup pairs_;
  bool has_pairs_ = false;
  Call call_{};
  Gap gap_;
  bool is_joined_wait_ = false;
};

}  // namespace xfertrace::tables
