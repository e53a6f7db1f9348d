#include "decode/remainder.h"

#include <protozero/pbf_writer.hpp>
#include <utility>

namespace xfertrace {
namespace {

// These describe their own moment, and no later call refers to them.
constexpr auto kPassing = std::to_array<std::string_view>(
    {"calls", "returns", "device_work", "stalls", "threads", "losses", "link_samples",
     "event_changes", "host_releases", "pending_copies", "comparisons"});
constexpr size_t kMostRangeNames = 1024;

std::string window_record(int64_t start, int64_t finish) {
  std::string record;
  protozero::pbf_writer chunk(record);
  protozero::pbf_writer window(chunk, static_cast<uint32_t>(pb::Chunk::Field::windows));
  window.add_uint64(static_cast<uint32_t>(pb::Window::Field::start), start);
  window.add_uint64(static_cast<uint32_t>(pb::Window::Field::finish), finish);
  window.commit();
  return record;
}

}  // namespace

Remainder::Remainder() {
  for (const Table& table : decoder_.tables()) {
    decoder_.divert(table.name, [this](const Table& row, int64_t) {
      if (is_retiring_ && !row.is_nested) definitions_ += decoder_.record();
    });
  }
  for (const std::string_view table : kPassing) decoder_.table_named(table).is_skipped = true;
  observe_references();
  observe_lasting_records();
}

void Remainder::observe_references() {
  const auto is_first = [this](auto field, const Table& row) {
    return row[field] != 0 && exemplified_.emplace(static_cast<int>(field), row[field]).second;
  };
  decoder_.observe("pointer_searches", [this](const Table& row, int64_t) {
    add_example(row[pb::PointerSearch::Field::call]);
    if (is_retiring_) definitions_ += decoder_.record();
  });
  decoder_.observe("stagings", [this, is_first](const Table& row, int64_t) {
    using enum pb::Staging::Field;
    if (is_first(search, row)) add_example(row[call]);
    if (is_retiring_) details_.push_back({row[call], std::string(decoder_.record())});
  });
  decoder_.observe("inspected_calls", [this, is_first](const Table& row, int64_t) {
    using enum pb::InspectedCall::Field;
    const int64_t call = row[inspected_delta];
    if (is_first(inspection, row) || is_first(receiver, row)) add_example(call);
    if (is_retiring_ && examples_.contains(call)) {
      details_.push_back({call, first_record(pb::Chunk::Field::inspected_calls, row)});
    }
  });
  decoder_.observe("memory", [this](const Table& row, int64_t) {
    using enum pb::Memory::Field;
    if (!is_retiring_) return void(recent_makers_.insert(row[call]));
    Block& block = blocks_[changed_blocks_.emplace_back(row[id])];
    block.call = row[call];
    block.record = decoder_.record();
  });
  decoder_.observe("windows", [this](const Table& row, int64_t) {
    Window& window = windows_[row[pb::Window::Field::start]];
    window.finish = std::max(window.finish, row[pb::Window::Field::finish]);
    window.is_recent = window.is_recent || !is_retiring_;
  });
}

void Remainder::observe_lasting_records() {
  const auto when_retiring = [this](std::string_view table, auto keep) {
    decoder_.observe(table, [this, keep](const Table& row, int64_t) {
      if (is_retiring_) keep(row);
    });
  };
  when_retiring("releases", [this](const Table& row) {
    const int64_t memory = row[pb::Release::Field::memory];
    blocks_[changed_blocks_.emplace_back(memory)].release = decoder_.record();
  });
  when_retiring("strings", [this](const Table& row) {
    strings_[row[pb::String::Field::id]] = decoder_.record();
  });
  when_retiring("ranges",
                [this](const Table& row) { use_range_name(row[pb::Range::Field::name]); });
  when_retiring("streams", [this](const Table& row) {
    using enum pb::Stream::Field;
    // CUDA's default streams have the handles up to this, in every context and thread at once.
    constexpr uint64_t kPerThreadStream = 2;
    const bool is_default = static_cast<uint64_t>(row[handle]) <= kPerThreadStream;
    auto& latest = streams_[{row[handle], is_default ? row[id] : 0}];
    if (row[id] >= latest.first) latest = {row[id], std::string(decoder_.record())};
  });
  when_retiring("timing_spans", [this](const Table& row) {
    using enum pb::TimingSpan::Field;
    auto& latest = timing_spans_[row[api]];
    if (row[time] >= latest.first) latest = {row[time], std::string(decoder_.record())};
  });
}

void Remainder::add_example(int64_t call) {
  if (call != 0 && examples_.insert(call).second) unfetched_examples_.insert(call);
}

void Remainder::use_range_name(int64_t name) {
  const auto [place, is_new] = range_name_places_.try_emplace(name);
  if (is_new) place->second = range_names_.insert(range_names_.end(), name);
  range_names_.splice(range_names_.end(), range_names_, place->second);
  if (range_names_.size() <= kMostRangeNames) return;
  strings_.erase(range_names_.front());
  range_name_places_.erase(range_names_.front());
  range_names_.pop_front();
}

void Remainder::skim(Snapshot::CommitMark chunk, ChunkReader& reader) {
  const std::optional<ChunkRecords> records = reader.records_at(chunk);
  if (!records) return;
  decoder_.decode(*records);
  decoder_.forget_ids();
  if (!is_retiring_) return;
  old_calls_.add_chunk(chunk, static_cast<int64_t>(records->first_call),
                       decoder_.table_named("calls").next_id);
}

void Remainder::fetch_examples(ChunkReader& reader) {
  for (auto& [id, call] : old_calls_.fetch(unfetched_examples_, reader)) {
    unfetched_examples_.erase(id);
    example_pieces_.push_back({static_cast<uint64_t>(id), std::move(call.records)});
    memory_of_examples_.insert(call.memory.begin(), call.memory.end());
  }
}

void Remainder::retire(Snapshot::CommitMark chunk, ChunkReader& reader) {
  is_retiring_ = true;
  skim(chunk, reader);
  for (Detail& detail : std::exchange(details_, {})) {
    if (examples_.contains(detail.call)) example_pieces_.push_back({0, std::move(detail.record)});
  }
  // An example says which allocation its copy went to, so that memory stays though it is freed.
  fetch_examples(reader);
  for (const int64_t id : std::exchange(changed_blocks_, {})) {
    const auto block = blocks_.find(id);
    if (block == blocks_.end() || memory_of_examples_.contains(id)) continue;
    if (!block->second.record.empty() && !block->second.release.empty()) blocks_.erase(block);
  }
}

// This waits until all chunks are retired, as most of a long file's memory has been freed by then.
void Remainder::fetch_makers(ChunkReader& reader) {
  std::set<int64_t> wanted = std::exchange(recent_makers_, {});
  for (const auto& [id, block] : blocks_) wanted.insert(block.call);
  std::erase_if(wanted, [this](int64_t call) { return examples_.contains(call); });
  std::erase_if(makers_, [&wanted](const auto& known) { return wanted.erase(known.first) == 0; });
  for (auto& [id, call] : old_calls_.fetch(wanted, reader)) makers_[id] = std::move(call.records);
}

// Calls outside every window are not named, so one window takes the place of all the old ones.
std::string Remainder::windows_since(int64_t horizon) {
  auto& [past_start, past_finish] = past_windows_;
  for (auto entry = windows_.begin(); entry != windows_.end();) {
    auto& [start, window] = *entry;
    if (std::exchange(window.is_recent, false) || window.finish == 0 || window.finish >= horizon) {
      ++entry;
    } else {
      past_windows_ = {std::min(past_start, start), std::max(past_finish, window.finish)};
      entry = windows_.erase(entry);
    }
  }
  std::string records = past_finish != 0 ? window_record(past_start, past_finish) : "";
  for (const auto& [start, window] : windows_) {
    records += window_record(start, window.finish);
    // An idle thread's chunk can hold an old window, which would cut the merged one short.
    if (window.finish != 0 && window.finish < past_finish) {
      records += window_record(window.finish, past_finish);
    }
  }
  return records;
}

std::vector<Snapshot::Piece> Remainder::pieces_beside(std::span<const Snapshot::CommitMark> chunks,
                                                      int64_t horizon, ChunkReader& reader) {
  is_retiring_ = false;
  for (const Snapshot::CommitMark& chunk : chunks) skim(chunk, reader);
  fetch_examples(reader);
  fetch_makers(reader);
  old_calls_.forget_far_before(reader.size());

  std::string records = definitions_ + windows_since(horizon);
  for (const auto& [id, record] : strings_) records += record;
  for (const auto& [api, span] : timing_spans_) records += span.second;
  for (const auto& [handle, stream] : streams_) records += stream.second;
  for (const auto& [id, block] : blocks_) records += block.record + block.release;
  std::vector<Snapshot::Piece> pieces{{0, std::move(records)}};
  pieces.insert(pieces.end(), example_pieces_.begin(), example_pieces_.end());
  for (const auto& [id, call] : makers_) pieces.push_back({static_cast<uint64_t>(id), call});
  return pieces;
}

}  // namespace xfertrace
