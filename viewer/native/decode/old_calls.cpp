#include "decode/old_calls.h"

#include <protozero/pbf_writer.hpp>
#include <utility>

namespace xfertrace {
namespace {

// How far back in the file a record is taken to refer.
constexpr uint64_t kReach = uint64_t{256} << 20U;

std::string as_field(auto field, const std::string& message) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_message(static_cast<uint32_t>(field), message);
  return bytes;
}

}  // namespace

std::string encoded(const Table& row, std::map<size_t, uint64_t>& bases) {
  std::string message;
  protozero::pbf_writer writer(message);
  for (uint32_t number = 1; number < row.fields.size(); ++number) {
    const Table::Field& field = row.fields[number];
    if (!field.is_known) continue;
    const uint64_t base = field.is_delta ? std::exchange(bases[number], field.number) : 0;
    if (!field.list.empty()) {
      writer.add_packed_uint64(number, field.list.begin(), field.list.end());
    } else if (!field.text.empty()) {
      writer.add_bytes(number, field.text.data(), field.text.size());
    } else if (field.number != base && field.is_signed) {
      writer.add_sint64(number, static_cast<int64_t>(field.number - base));
    } else if (field.number != base) {
      writer.add_uint64(number, field.number - base);
    }
  }
  return message;
}

std::string first_record(pb::Chunk::Field field, const Table& row) {
  std::map<size_t, uint64_t> bases;
  return as_field(field, encoded(row, bases));
}

OldCalls::OldCalls() : calls_(decoder_.table_named("calls")) {
  for (const Table& table : decoder_.tables()) decoder_.table_named(table.name).is_skipped = true;
  const auto divert = [this](std::string_view table, Table::Observer observer) {
    decoder_.divert(table, std::move(observer));
    decoder_.table_named(table).is_skipped = false;
  };
  divert("copies", [this](const Table& row, int64_t) { add_copy(row); });
  divert("calls", [this](const Table& row, int64_t id) { add_call(row, id); });
  divert("returns", [this](const Table& row, int64_t) {
    const auto call = found_.find(row[pb::Return::Field::call_delta]);
    if (call != found_.end()) call->second.records += first_record(pb::Chunk::Field::returns, row);
  });
}

void OldCalls::add_copy(const Table& row) {
  using enum pb::Copy::Field;
  const int64_t call = calls_.next_id - 1;
  if (!wanted_->contains(call)) return;
  copies_ += as_field(pb::Call::Field::copies, encoded(row, copy_bases_));
  std::vector<int64_t>& memory = found_[call].memory;
  memory.insert(memory.end(), {row[source_memory_delta], row[target_memory_delta]});
}

void OldCalls::add_call(const Table& row, int64_t id) {
  if (!wanted_->contains(id)) return;
  std::map<size_t, uint64_t> bases;
  const std::string message = encoded(row, bases) + std::exchange(copies_, {});
  found_[id].records = as_field(pb::Chunk::Field::calls, message);
  copy_bases_.clear();
}

void OldCalls::add_chunk(Snapshot::CommitMark mark, int64_t first, int64_t end) {
  if (first < end) chunks_[end] = {mark, first};
}

void OldCalls::forget_far_before(uint64_t offset) {
  std::erase_if(chunks_, [offset](const auto& entry) {
    return entry.second.mark.records_end + kReach < offset;
  });
}

std::map<int64_t, OldCalls::Call> OldCalls::fetch(const std::set<int64_t>& ids,
                                                  ChunkReader& reader) {
  wanted_ = &ids;
  for (auto id = ids.begin(); id != ids.end();) {
    const auto chunk = chunks_.upper_bound(*id);
    if (chunk == chunks_.end() || chunk->second.first > *id) {
      ++id;
      continue;
    }
    if (const std::optional<ChunkRecords> records = reader.records_at(chunk->second.mark)) {
      decoder_.decode(*records);
      decoder_.forget_ids();
    }
    id = ids.lower_bound(chunk->first);
  }
  return std::exchange(found_, {});
}

}  // namespace xfertrace
