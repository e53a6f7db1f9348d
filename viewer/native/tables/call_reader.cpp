#include "tables/call_reader.h"

#include <utility>

namespace xfertrace::tables {
namespace {

// A copy's width and height, and its two pitches on the device.
using Shape = std::array<int64_t, 4>;

int64_t layout_of(Shape shape, Words origin) {
  const auto hash = [](const auto& words) { return static_cast<int64_t>(HashOfWords{}(words)); };
  return hash(std::array{hash(shape), hash(origin), std::ssize(origin)}) | 1;
}

Call& call_in(std::span<int64_t> words) { return *reinterpret_cast<Call*>(words.data()); }

}  // namespace

[[gnu::always_inline]] inline int64_t* CallReader::room_for(size_t words) {
  latest_size_ += words;
  if (latest_size_ > latest_.size()) latest_.resize(2 * latest_size_);
  return &latest_[latest_size_ - words];
}

void CallReader::set_latest_aside() {
  open_calls_.try_emplace(call_in(latest_).id, latest_.begin(), latest_.begin() + latest_size_);
  latest_size_ = kWordsIn<Call>;
  is_latest_open_ = false;
}

[[gnu::always_inline]] inline void CallReader::add_copy(const Table& row, int64_t id) {
  using Field = pb::Copy::Field;
  if (is_latest_open_) set_latest_aside();
  Copy& copy = *new (room_for(kWordsIn<Copy>)) Copy{
      .id = id,
      .direction = {row[Field::direction]},
      .bytes = row[Field::bytes],
      .source = row[Field::source_delta],
      .target = row[Field::target_delta],
      .source_memory = row[Field::source_memory_delta],
      .target_memory = row[Field::target_memory_delta],
      .host_memory = {row[Field::host_memory]},
      .cause = {row[Field::cause]},
      .role = {row[Field::role]},
      .needless = row[Field::needless],
      .graph_node = row[Field::graph_node],
      .node_stack = row[Field::node_stack],
      .width = row[Field::width],
      .height = row[Field::height],
      .depth = row[Field::depth],
      .source_pitch = row[Field::source_pitch],
      .source_slice_pitch = row[Field::source_slice_pitch],
      .target_pitch = row[Field::target_pitch],
      .target_slice_pitch = row[Field::target_slice_pitch],
      .device_layout = 0,
      .source_device = row[Field::source_device],
      .target_device = row[Field::target_device],
      .source_label = row[Field::source_label],
      .target_label = row[Field::target_label],
      .directive = row[Field::directive],
      .file_mapping = row[Field::file_mapping],
      .item_list = 0,
  };
  const bool is_upload = copy.direction == Direction::HtoD;
  const Words origin = is_upload ? row.list(Field::target_origin) : row.list(Field::source_origin);
  const Shape shape{copy.width, copy.height, is_upload ? copy.target_pitch : copy.source_pitch,
                    is_upload ? copy.target_slice_pitch : copy.source_slice_pitch};
  if (!are_same(shape, {}) || !origin.empty()) copy.device_layout = layout_of(shape, origin);
  if (const Words items = row.list(Field::items); !items.empty())
    copy.item_list = item_lists_.number_of(items, known_lists_);
}

[[gnu::always_inline]] inline void CallReader::add_call(const Table& row, int64_t id) {
  using Field = pb::Call::Field;
  if (is_latest_open_) set_latest_aside();
  const Words awaits = row.list(Field::awaits);
  // `close` fills in the other members from the call's result.
  Call& call = call_in(latest_);
  call.start = row[Field::time_delta];
  call.id = id;
  call.kind = {row[Field::kind]};
  call.function = row[Field::function];
  call.stack = row[Field::stack];
  call.thread = row[Field::thread_delta];
  call.stream = row[Field::stream_delta];
  call.device = row[Field::device_delta];
  call.blocking = row[Field::blocking];
  call.kernel = row[Field::kernel];
  call.bytes = row[Field::bytes];
  call.address = row[Field::address];
  call.flags = row[Field::flags];
  call.range = row[Field::range];
  call.copy_count = row[Field::copies];
  call.await_count = std::ssize(awaits);
  // The copies of a call that was left out may still be there.
  const size_t own = row[Field::copies] * kWordsIn<Copy>;
  if (latest_size_ != kWordsIn<Call> + own) {
    const auto end = latest_.begin() + std::exchange(latest_size_, kWordsIn<Call> + own);
    std::copy(end - own, end, latest_.begin() + kWordsIn<Call>);
  }
  if (!awaits.empty()) std::ranges::copy(awaits, room_for(awaits.size()));
  is_latest_open_ = true;
  if (!early_results_.empty()) close_early(id);
}

[[gnu::noinline]] void CallReader::close_early(int64_t id) {
  if (const auto early = early_results_.extract(id)) close_latest(early.mapped());
}

[[gnu::always_inline]] inline void CallReader::add_return(const Table& row) {
  using Field = pb::Return::Field;
  const int64_t id = row[Field::call_delta];
  const Result result{.has_returned = 1,
                      .delay = row[Field::delay],
                      .duration = row[Field::duration],
                      .result = row[Field::result],
                      .error = row[Field::error],
                      .correlation = row[Field::correlation_delta],
                      .event = row[Field::event],
                      .mapped_address = row[Field::address],
                      .overhead = row[Field::overhead],
                      .asleep = row[Field::asleep],
                      .evidence = {.usage_counted = row[Field::usage_counted],
                                   .faults = row[Field::minor_faults] + row[Field::major_faults],
                                   .major_faults = row[Field::major_faults],
                                   .involuntary_switches = row[Field::involuntary_switches],
                                   .off_processor = row[Field::off_processor],
                                   .host_node_plus_one = row[Field::host_node_plus_one],
                                   .hash = row[Field::hash]}};
  if (is_latest_open_ && call_in(latest_).id == id) {
    close_latest(result);
  } else {
    close_other(id, result);
  }
}

[[gnu::noinline]] void CallReader::close_other(int64_t id, Result result) {
  if (auto open = open_calls_.extract(id)) {
    close(open.mapped(), result);
  } else {
    early_results_.emplace(id, result);
  }
}

[[gnu::always_inline]] inline void CallReader::close_latest(const Result& result) {
  is_latest_open_ = false;
  close({latest_.data(), std::exchange(latest_size_, kWordsIn<Call>)}, result);
}

[[gnu::always_inline]] inline void CallReader::close(std::span<int64_t> words,
                                                     const Result& result) {
  Call& call = call_in(words);
  call.start += result.delay;
  call.has_returned = result.has_returned;
  call.duration = result.duration;
  call.result = result.result;
  call.error = result.error;
  call.correlation = result.correlation;
  call.event = result.event;
  call.evidence = result.evidence;
  call.overhead = result.overhead;
  call.asleep = result.asleep;
  if (result.mapped_address != 0) {
    const std::span copies(reinterpret_cast<Copy*>(&call + 1), call.copy_count);
    for (Copy& copy : copies) copy.target = result.mapped_address;
  }
  commands_.add_call(words);
}

[[gnu::always_inline]] inline void CallReader::add_work(const Table& row) {
  using Field = pb::DeviceWork::Field;
  commands_.add_work({.correlation = row[Field::correlation_delta],
                      .start = row[Field::start_delta],
                      .duration = row[Field::duration],
                      .untimed = row[Field::untimed],
                      .kind = {row[Field::kind]},
                      .direction = row[Field::direction],
                      .bytes = row[Field::bytes],
                      .graph_node = row[Field::graph_node],
                      .kernel = row[Field::kernel],
                      .result = row[Field::result],
                      .error = row[Field::error],
                      .blocks = row[Field::blocks]});
}

void CallReader::add_stall(const Table& row) {
  using Field = pb::Stall::Field;
  std::array<int64_t, kWordsIn<Call>> words{};
  call_in(words) = {.start = row[Field::time],
                    .has_returned = 1,
                    .duration = row[Field::duration],
                    .thread = row[Field::thread],
                    .is_stall = 1};
  commands_.add_call(words);
}

CallReader::CallReader(Decoder& decoder, Commands& commands, ItemLists& item_lists)
    : commands_(commands), item_lists_(item_lists) {
  decoder.divert("calls", [this](const Table& row, int64_t id) { add_call(row, id); });
  decoder.divert("copies", [this](const Table& row, int64_t id) { add_copy(row, id); });
  decoder.divert("returns", [this](const Table& row, int64_t) { add_return(row); });
  decoder.divert("device_work", [this](const Table& row, int64_t) { add_work(row); });
}

void CallReader::absorb(CallReader& later) {
  if (is_latest_open_) set_latest_aside();
  if (later.is_latest_open_) later.set_latest_aside();
  open_calls_.merge(later.open_calls_);
  early_results_.merge(later.early_results_);
  for (const auto& [id, result] : std::exchange(early_results_, {})) close_other(id, result);
}

void CallReader::end_of_file() {
  if (is_latest_open_) set_latest_aside();
  for (auto& [id, words] : std::exchange(open_calls_, {})) close(words, {});
}

}  // namespace xfertrace::tables
