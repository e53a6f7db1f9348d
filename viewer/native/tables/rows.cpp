#include "tables/rows.h"

#include <cstddef>

namespace xfertrace::tables {
namespace {

using Type = ParquetColumn::Type;

const ParquetColumn::Type kFlag = Type::kBoolean;
constexpr bool kOrNull = true;

ParquetColumn named(const char* path, Type type = Type::kInteger, bool is_nullable = false) {
  const std::string_view name = path;
  return {std::string(name.substr(name.rfind('.') + 1)), type, is_nullable};
}

ParquetColumn named(const char* path, bool is_nullable) {
  return named(path, Type::kInteger, is_nullable);
}

ParquetColumn named(const char* path, std::vector<std::string_view> names,
                    bool is_nullable = false) {
  ParquetColumn column = named(path, Type::kEnum, is_nullable);
  column.names = std::move(names);
  return column;
}

std::vector<std::string_view> memory_names() {
  return {"", "pageable", "pinned", "managed", "mixed"};
}

std::vector<std::string_view> basis_names() { return {"measured", "estimated", "host_only"}; }

Type stored_type(Column::Type type) {
  switch (type) {
    case Column::Type::kInteger: return Type::kInteger;
    case Column::Type::kBoolean: return Type::kBoolean;
    case Column::Type::kText: return Type::kText;
    case Column::Type::kBytes: return Type::kBytes;
    default: return Type::kIntegers;
  }
}

std::vector<ParquetColumn> raw_columns(const Table& table) {
  std::vector<ParquetColumn> columns{{"process"}};
  for (const Column& column : table.columns) {
    columns.push_back({column.name, stored_type(column.type)});
  }
  return columns;
}

void add_table(ParquetFile& file, int64_t process, const Table& table) {
  std::vector<int64_t> values(table.rows, process);
  size_t index = 0;
  file.add_page(index, values);
  for (const Column& column : table.columns) {
    if (column.type == Column::Type::kIntegers) {
      file.add_page(++index, column.offsets, column.integers);
    } else if (column.type == Column::Type::kText || column.type == Column::Type::kBytes) {
      file.add_page(++index, column.offsets, column.bytes);
    } else {
      file.add_page(++index, values = column.integers);
    }
  }
  file.end_rows(table.rows);
}

}  // namespace

// A member of `Row`, whose column has its last name.
#define FIELD(member, ...) {named(#member __VA_OPT__(, ) __VA_ARGS__), offsetof(Row, member)}

// clang-format off
std::vector<RowField> CallRow::fields() {
  using Row = CallRow;
  return {
      FIELD(process), FIELD(call.id), FIELD(call.kind, enum_names("Call", "kind")),
      FIELD(call.function), FIELD(call.stack), FIELD(call.thread), FIELD(call.stream),
      FIELD(call.device), FIELD(call.blocking, kFlag), FIELD(call.kernel), FIELD(call.bytes),
      FIELD(call.address), FIELD(call.flags), FIELD(call.range), FIELD(call.start),
      FIELD(finish, kOrNull), FIELD(result, kOrNull), FIELD(error, kOrNull),
      FIELD(call.failed_later, kFlag), FIELD(correlation, kOrNull), FIELD(event, kOrNull),
      FIELD(downloads, kFlag), FIELD(is_failure, kFlag),
      FIELD(is_kept, kFlag), FIELD(timing_span), FIELD(outermost_ns), FIELD(chain)};
}

std::vector<RowField> DependencyRow::fields() {
  using Row = DependencyRow;
  return {FIELD(process), FIELD(call), FIELD(earlier_call),
      FIELD(kind, {"thread", "stream", "barrier", "legacy", "event", "queue", "device"})};
}

std::vector<RowField> WorkRow::fields() {
  using Row = WorkRow;
  return {
      FIELD(process), FIELD(call), FIELD(kind, enum_names("DeviceWork", "kind")), FIELD(kernel),
      FIELD(bytes), FIELD(start, kOrNull), FIELD(finish, kOrNull)};
}

std::vector<RowField> SpanRow::fields() {
  using Row = SpanRow;
  return {FIELD(process), FIELD(device), FIELD(start), FIELD(finish)};
}

std::vector<RowField> CopyRow::fields() {
  using Row = CopyRow;
  return {
      FIELD(process), FIELD(copy.id), {{"call"}, offsetof(Row, call.id)}, FIELD(group),
      FIELD(copy.direction, enum_names("Copy", "direction")), FIELD(copy.bytes),
      FIELD(device_bytes, kOrNull), FIELD(segments), FIELD(host_memory, memory_names(), kOrNull),
      FIELD(copy.cause, enum_names("Copy", "cause")), FIELD(is_inferred, kFlag),
      FIELD(copy.source), FIELD(copy.target), FIELD(copy.source_memory), FIELD(copy.target_memory),
      FIELD(copy.source_device), FIELD(copy.target_device), FIELD(copy.source_label),
      FIELD(copy.target_label), FIELD(copy.directive), FIELD(copy.role, enum_names("Copy", "role")),
      FIELD(batch_item, kOrNull), FIELD(in_graph, kFlag),

      FIELD(copy.width), FIELD(copy.height), FIELD(copy.depth), FIELD(copy.source_pitch),
      FIELD(copy.source_slice_pitch), FIELD(copy.target_pitch), FIELD(copy.target_slice_pitch),

      FIELD(call.function), FIELD(stack), FIELD(call.thread), FIELD(call.range),
      FIELD(call.stream), FIELD(call.device), FIELD(call.blocking, kFlag), FIELD(call.start),
      FIELD(finish), FIELD(device_start, kOrNull), FIELD(device_finish, kOrNull), FIELD(host_ns),
      FIELD(wait_ns, kOrNull), FIELD(device_ns, kOrNull), FIELD(time_ns),
      FIELD(time_basis, basis_names()), FIELD(is_sampled, kFlag),

      FIELD(call.usage_counted, kFlag), FIELD(call.faults), FIELD(call.major_faults),
      FIELD(call.involuntary_switches), FIELD(call.off_processor), FIELD(hash, kOrNull),
      FIELD(call.host_node_plus_one),

      FIELD(is_crossing, kFlag), FIELD(crossing.is_awaited, kFlag), FIELD(crossing.launches),
      FIELD(crossing.burst), FIELD(crossing.continues, kFlag), FIELD(crossing.own_before, kOrNull),
      FIELD(crossing.own_after, kOrNull), FIELD(crossing.allocating_before, kOrNull),
      FIELD(crossing.synchronising_before, kOrNull), FIELD(crossing.host_step, kOrNull),
      FIELD(crossing.device_step, kOrNull), FIELD(crossing.idle_before, kOrNull),
      FIELD(crossing.bytes_before, kOrNull), FIELD(crossing.host_ns_before, kOrNull),
      FIELD(crossing.time_before, kOrNull), FIELD(crossing.stride_group, kOrNull),
      FIELD(crossing.hidden, Type::kReal, kOrNull), FIELD(crossing.unexposed, Type::kReal, kOrNull),
      FIELD(crossing.exposed_if_awaited, Type::kReal, kOrNull),
      FIELD(crossing.blocker_kind, enum_names("DeviceWork", "kind"), kOrNull),
      FIELD(crossing.blocker_kernel, kOrNull), FIELD(crossing.blocker_group, kOrNull)};
}

std::vector<RowField> GroupRow::fields() {
  using Row = GroupRow;
  return {
      FIELD(group), FIELD(process), FIELD(traits.direction, enum_names("Copy", "direction")),
      FIELD(traits.stack), FIELD(traits.allocation_stack), FIELD(traits.searched_call),
      FIELD(traits.searched_item, kOrNull), FIELD(traits.source_label), FIELD(traits.target_label),
      FIELD(traits.directive), FIELD(traits.role, enum_names("Copy", "role")),
      FIELD(traits.item_list), FIELD(traits.file_mapping), FIELD(traits.device_global, kOrNull),
      FIELD(traits.host_memory, memory_names(), kOrNull), FIELD(traits.time_basis, basis_names()),
      FIELD(traits.stream), FIELD(traits.range), FIELD(traits.device), FIELD(other_address),
      FIELD(other_memory, kOrNull), FIELD(file_offset, kOrNull), FIELD(copies),
      FIELD(inferred_copies), FIELD(descriptor_copies), FIELD(bytes), FIELD(segments),
      FIELD(time_ns), FIELD(host_ns), FIELD(wait_ns, kOrNull), FIELD(device_ns, kOrNull),
      FIELD(start), FIELD(first_id)};
}

std::vector<RowField> ItemRow::fields() {
  using Row = ItemRow;
  return {FIELD(process), FIELD(item_list), FIELD(position), FIELD(item)};
}

std::vector<RowField> RepeatRow::fields() {
  using Row = RepeatRow;
  return {
      FIELD(process), FIELD(group), FIELD(device_memory), FIELD(follows_download, kFlag),
      FIELD(is_same_source, kFlag), FIELD(has_hash, kFlag), FIELD(is_same_hash, kFlag, kOrNull),
      FIELD(is_overwritten, kFlag), FIELD(has_launched, kFlag), FIELD(time_ns), FIELD(copies),
      FIELD(bytes), FIELD(exposure, Type::kReal), FIELD(exposed_ns, Type::kReal),
      FIELD(last_exposed_ns, Type::kReal)};
}

std::vector<RowField> CompetitionRow::fields() {
  using Row = CompetitionRow;
  return {FIELD(process), FIELD(id), FIELD(time)};
}

std::vector<RowField> TouchRow::fields() {
  using Row = TouchRow;
  return {FIELD(process), FIELD(id)};
}

std::vector<RowField> TallyRow::fields() {
  using Row = TallyRow;
  return {
      FIELD(process), FIELD(exit_time), FIELD(lost_calls), FIELD(damaged_parts),
      FIELD(is_cut, kFlag), FIELD(unmatched), FIELD(idle_commands), FIELD(waited_ns),
      FIELD(awaited_share, Type::kReal), FIELD(work_start, kOrNull), FIELD(work_finish, kOrNull),
      FIELD(copying_ns), FIELD(last_time, kOrNull), FIELD(untimed), FIELD(unsampled)};
}
// clang-format on

Output::Output(const Workspace& workspace, const std::string& directory)
    : directory(directory),
      calls(workspace, directory + "/all_calls.parquet"),
      dependencies(workspace, directory + "/dependencies.parquet"),
      work(workspace, directory + "/device_work.parquet"),
      kernel_spans(workspace, directory + "/kernel_spans.parquet"),
      copies(workspace, directory + "/copies.parquet"),
      groups(workspace, directory + "/group_totals.parquet"),
      items(workspace, directory + "/item_lists.parquet"),
      repeats(workspace, directory + "/repeats.parquet"),
      competition(workspace, directory + "/competition.parquet"),
      touches(workspace, directory + "/touched_memory.parquet"),
      tallies(workspace, directory + "/tallies.parquet") {}

void Output::add_raw(int64_t process, const Decoder& decoder) {
  size_t index = 0;
  for (const Table& table : decoder.tables()) {
    if (!table.is_stored) continue;
    if (index == raw.size()) {
      raw.emplace_back(directory + "/raw." + table.name + ".parquet", raw_columns(table));
    }
    if (table.rows > 0) add_table(raw[index], process, table);
    ++index;
  }
}

void Output::finish() {
  for (ParquetFile& file : raw) file.finish();
  const auto finish_each = [](auto&... writers) { (writers.finish(), ...); };
  finish_each(calls, dependencies, work, kernel_spans, copies, groups, items, repeats, competition,
              touches, tallies);
}

}  // namespace xfertrace::tables
