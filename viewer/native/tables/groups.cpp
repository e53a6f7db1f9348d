#include "tables/groups.h"

#include <bit>
#include <utility>

namespace xfertrace::tables {
namespace {

// Beyond these, further buffers share their groups, as each group costs time to name.
constexpr int64_t kMostGroupsOfStack = 256;
constexpr size_t kMostGroups = 20'000;

std::array<int64_t, 5> buffers_of(int64_t stack, const Copy& copy) {
  return {stack, copy.source, copy.target, copy.source_memory, copy.target_memory};
}

void add_if_known(OrNull& sum, OrNull amount) {
  if (amount == kNull) sum = kNull;
  if (sum != kNull) add_to(sum, amount);
}

}  // namespace

void Groups::survey_memory(const Call& call, int64_t memory, int64_t start) {
  allocation_stacks_.add({0, memory, {call.stack, start}});
  const auto global = definitions_.globals.find(memory);
  if (global == definitions_.globals.end()) return;
  const auto [name, address, end] = global->second;
  Variable& known =
      variables_.try_emplace({address, end, name}, Variable{call.start}).first->second;
  known.start = std::min(known.start, call.start);
}

void Groups::survey(const Command& command) {
  const Call& call = command.call;
  definitions_.visit_made_memory(
      call, [&](int64_t memory, int64_t start) { survey_memory(call, memory, start); });
  if (definitions_.searches_of(call) == 0) return;
  match_copies(command, matches_);
  for (int64_t index = 0; index < std::ssize(matches_); ++index) {
    const bool is_searched =
        definitions_.searches.contains({call.id, command.is_batch() ? index : 0});
    if (!is_searched || matches_[index].moved_nothing) continue;
    const Copy& copy = command.copies[index];
    const Search own{call.id, command.is_batch() ? index : kNull};
    Search& known =
        searched_.try_emplace(buffers_of(command.stack_of(copy), copy), own).first->second;
    if (own.call < known.call) known = own;
  }
}

// The name of the global variable that the copy's device address lies in. A module that is loaded
// later can reuse the addresses of an earlier one, so the latest variable before the copy wins.
[[gnu::noinline]] OrNull Groups::global_of(const CopyRow& row) {
  if (!std::exchange(has_reaches_, true)) {
    int64_t reach = INT64_MIN;
    for (auto& [key, variable] : variables_) variable.reach = reach = std::max(reach, key[1] - 1);
  }
  const int64_t address = row.copy.device_address();
  OrNull name = kNull;
  int64_t latest = INT64_MIN;
  auto below = std::make_reverse_iterator(variables_.upper_bound({address, INT64_MAX, INT64_MAX}));
  for (; below != variables_.rend() && below->second.reach >= address; ++below) {
    const int64_t start = below->second.start;
    if (address >= below->first[1] || start > row.call.start || start <= latest) continue;
    latest = start;
    name = below->first[2];
  }
  return name;
}

const Groups::RecentBuffers& Groups::look_up(const CopyRow& row) {
  const Buffers buffers = buffers_of(row.stack, row.copy);
  const int64_t memory = row.copy.device_memory();
  RecentBuffers& recent = recent_buffers_[hash_of(buffers) % recent_buffers_.size()];
  if (recent.is_known && are_same(recent.buffers, buffers) && recent.device_memory == memory) {
    return recent;
  }
  const Point* const allocation = allocation_stacks_.exactly(0, memory);
  const auto search = searched_.find(buffers);
  // A framework's allocator hands one block to many arrays, so its buffers identify nothing.
  return recent = {true,
                   buffers,
                   memory,
                   allocation != nullptr ? allocation->values[0] : 0,
                   allocation != nullptr ? allocation->values[1] : 0,
                   search == searched_.end() ? Search{0, kNull} : search->second,
                   definitions_.place_of(row.stack) == 0};
}

int64_t Groups::host_buffer_of(const CopyRow& row, const RecentBuffers& known) {
  if (!row.copy.direction.is_any(Direction::HtoD, Direction::DtoH, Direction::HtoH)) return 0;
  if (row.array_address() == 0) return 0;
  if (known.search.call != row.call.id) return host_buffers_.of(row, 0);
  const auto block = definitions_.heap_blocks.find({row.call.id, row.array_address()});
  return host_buffers_.of(row, block != definitions_.heap_blocks.end() ? block->second : 0);
}

int64_t Groups::slot_of(const CopyRow& row, const RecentBuffers& known) {
  if (known.allocation_stack == 0) return 0;
  if (last_slot_.first != known.device_memory) {
    last_slot_ = {known.device_memory,
                  slots_.of(known.device_memory, known.allocation_stack, row.call.start)};
  }
  return last_slot_.second;
}

GroupRow::Key Groups::key_of(const CopyRow& row, const RecentBuffers& known) {
  const Copy& copy = row.copy;
  // A directive's runtime allocates for itself, too.
  const bool is_split = known.is_split && copy.directive == 0;
  const auto mapping = definitions_.file_mappings.find(copy.file_mapping);
  const bool may_be_global = copy.device_memory() == 0 && !variables_.empty();
  return {.direction = copy.direction,
          .stack = row.stack,
          .allocation_stack = known.allocation_stack,
          .device_slot = is_split ? slot_of(row, known) : 0,
          .host_buffer = is_split ? row.host_buffer : 0,
          .searched_call = known.search.call,
          .searched_item = known.search.item,
          .source_label = copy.source_label,
          .target_label = copy.target_label,
          .directive = copy.directive,
          .role = copy.role,
          .item_list = copy.item_list,
          .file_mapping = mapping == definitions_.file_mappings.end() ? 0 : mapping->second.first,
          .device_global = may_be_global ? global_of(row) : kNull,
          .host_memory = row.host_memory,
          .staging = row.staged.staging,
          .array_memory = row.staged.array_memory,
          .staging_label = row.staged.label,
          .staging_stack = row.staged.stack,
          .staging_search = row.staged.search,
          .inspection = row.inspection,
          .receiver = row.receiver,
          .time_basis = row.time_basis,
          .stream = row.call.stream,
          .range = row.call.range,
          .device = row.call.device};
}

GroupRow& Groups::group_of(const CopyRow& row, GroupRow::Key key) {
  const std::array most_telling{key.stack,      key.allocation_stack, key.searched_call,
                                key.inspection, key.device_slot,      key.host_buffer};
  GroupRow*& recent = recent_groups_[hash_of(most_telling) % recent_groups_.size()];
  if (recent != nullptr && are_same(recent->key, key)) return *recent;

  int64_t& count = group_counts_[key.stack];
  const bool is_full = count >= kMostGroupsOfStack || groups_.size() >= kMostGroups;
  if (is_full && !groups_.contains(std::bit_cast<KeyWords>(key))) {
    key.device_slot = key.host_buffer = 0;
  }
  const auto [found, is_new] = groups_.try_emplace(std::bit_cast<KeyWords>(key));
  recent = &found->second;
  if (is_new) {
    ++count;
    *recent = {.process = row.process,
               .group = (row.process << 32U) + std::ssize(groups_),
               .key = key,
               .other_address = INT64_MAX,
               .other_end = INT64_MIN,
               .device_offset = INT64_MAX,
               .start = row.call.start,
               .first_id = row.copy.id,
               .other_memory = kNull,
               .file_offset = kNull};
  }
  return *recent;
}

void Groups::add(CopyRow& row) {
  const Copy& copy = row.copy;
  const RecentBuffers& known = look_up(row);
  row.host_buffer = host_buffer_of(row, known);
  GroupRow& group = group_of(row, key_of(row, known));
  row.group = group.group;
  group.last_start = row.call.start;
  int64_t end = row.array_address();
  add_to(end, copy.bytes);
  group.other_end = std::max(group.other_end, end);
  group.device_offset = std::min(group.device_offset, copy.device_address() - known.block_start);
  group.first_id = std::min(group.first_id, copy.id);
  group.other_address = std::min(group.other_address, row.array_address());
  if (copy.direction == Direction::DtoD) keep_least(group.other_memory, copy.source_memory);
  if (group.key.file_mapping != 0) {
    const int64_t shift = definitions_.file_mappings.at(copy.file_mapping).shift;
    keep_least(group.file_offset, std::max(copy.other_address() + shift, kNull + 1));
  }
  group.copies += 1;
  group.inferred_copies += row.is_inferred;
  group.descriptor_copies += copy.role == Role::DESCRIPTOR ? 1 : 0;
  add_to(group.bytes, copy.bytes);
  add_if_known(group.segments, row.segments);
  add_to(group.staging_ns, or_zero(row.staged.staging_ns));
  add_to(group.time_ns, or_zero(row.staged.staging_ns));
  add_to(group.time_ns, row.time_ns);
  add_to(group.host_ns, row.host_ns);
  add_if_known(group.wait_ns, row.wait_ns);
  add_if_known(group.device_ns, row.device_ns);
}

void Groups::finish() {
  for (const auto& [key, group] : groups_) output_.add(group);
}

}  // namespace xfertrace::tables
