// Sums the copies by group, so that naming can work on a few groups and never has to see a copy. A
// group is the copies that agree in all that can bear on their name, such as the stack that copied
// and the stack that allocated. `GroupRow::Key` in rows.h is the full list.
#pragma once

#include <map>
#include <unordered_map>

#include "tables/buffers.h"
#include "tables/definitions.h"
#include "tables/matching.h"
#include "tables/output.h"

namespace xfertrace::tables {

class Groups {
 public:
  Groups(const Workspace& workspace, Definitions& definitions, Output& output)
      : definitions_(definitions),
        output_(output),
        allocation_stacks_(workspace),
        slots_(definitions) {}

  // Before any `add`, this must see each call that makes memory or has a pointer search, in any
  // order.
  void survey(const Command& command);
  // Sets the copy's host buffer and its group.
  void add(CopyRow& row);
  void finish();

 private:
  // A stack, both addresses and both blocks of memory.
  using Buffers = std::array<int64_t, 5>;
  using KeyWords = std::array<int64_t, sizeof(GroupRow::Key) / sizeof(int64_t)>;
  struct Search {
    int64_t call;
    OrNull item;
  };
  struct Variable {
    // When it was first seen.
    int64_t start;
    // The highest address of this variable or any before it in the map. A backward search can stop
    // once that is too low.
    int64_t reach = 0;
  };

  // What was last looked up for a copy of these buffers.
  struct RecentBuffers {
    bool is_known;
    Buffers buffers;
    int64_t device_memory, allocation_stack, block_start;
    Search search;
    // Whether its groups are split by buffer.
    bool is_split;
  };

  void survey_memory(const Call& call, int64_t memory, int64_t start);
  const RecentBuffers& look_up(const CopyRow& row);
  int64_t host_buffer_of(const CopyRow& row, const RecentBuffers& known);
  int64_t slot_of(const CopyRow& row, const RecentBuffers& known);
  GroupRow::Key key_of(const CopyRow& row, const RecentBuffers& known);
  GroupRow& group_of(const CopyRow& row, GroupRow::Key key);
  OrNull global_of(const CopyRow& row);

  Definitions& definitions_;
  Output& output_;
  std::unordered_map<Buffers, Search, HashOfWords> searched_;
  // The stack that allocated each block, and its first address, by the block's id.
  Lookup allocation_stacks_;
  HostBuffers host_buffers_;
  DeviceSlots slots_;
  std::pair<int64_t, int64_t> last_slot_{};
  // How many groups each stack has.
  std::unordered_map<int64_t, int64_t> group_counts_;
  // The device's global variables, by address, end and name.
  std::map<std::array<int64_t, 3>, Variable> variables_;
  bool has_reaches_ = false;
  std::unordered_map<KeyWords, GroupRow, HashOfWords> groups_;
  // Direct-mapped caches, as a loop makes the same few copies again and again.
  std::array<RecentBuffers, 512> recent_buffers_{};
  std::array<GroupRow*, 512> recent_groups_{};
  std::vector<Match> matches_;
};

}  // namespace xfertrace::tables
