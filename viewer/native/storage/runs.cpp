#include "storage/runs.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace xfertrace {
namespace {

// The most runs that are open at once. Each of the traced program's threads needs one.
constexpr size_t kOpenRuns = 64;

void make_room(std::vector<char>& bytes, size_t size) {
  if (bytes.size() < size) bytes.resize(size + (size / 4));
}

}  // namespace

SortKey Runs::key_of(Words record) const {
  SortKey key{};
  std::copy_n(record.begin(), key_words_, key.begin());
  return key;
}

// Null if no open run can take it.
[[gnu::noinline]] Runs::Run* Runs::first_fit(Words record) {
  const auto open_end = runs_.begin() + std::min(runs_.size(), kOpenRuns);
  const auto fit = std::partition_point(runs_.begin(), open_end, [&](const Run& run) {
    return compare(run.last.words(), record.data()) > 0;
  });
  if (fit != open_end) return &*fit;
  return runs_.size() < kOpenRuns ? &runs_.emplace_back() : nullptr;
}

[[gnu::noinline]] void Runs::begin_block(Run& run, Words record) {
  end_block(run);
  run.blocks.push_back({.key = key_of(record), .position = run.size});
  run.last.reset();
  run.end = block_bytes_ + Packer::most_bytes(record.size());
  if (run.bytes.size() < run.end) run.bytes.resize(run.end);
}

void Runs::end_block(Run& run) {
  if (run.at == 0) return;
  Block& block = run.blocks.back();
  block.scratch = scratches_[0].get();
  block.offset = block.scratch->size();
  block.size = run.at;
  block.scratch->append({run.bytes.data(), run.at});
  run.at = run.end = 0;
}

[[gnu::noinline]] void Runs::add_unsorted(Words record) {
  unsorted_.push_back({key_of(record), record.size(), unsorted_used_});
  make_room(unsorted_bytes_, unsorted_used_ + Packer::most_bytes(record.size()));
  from_zero_.reset(record.size());
  unsorted_used_ =
      from_zero_.pack(record, &unsorted_bytes_[unsorted_used_]) - unsorted_bytes_.data();
  if (unsorted_used_ + (unsorted_.size() * sizeof(Unsorted)) >= workspace_.buffer_bytes)
    sort_unsorted();
}

void Runs::sort_unsorted() {
  std::ranges::stable_sort(unsorted_, {}, &Unsorted::key);
  Run& run = runs_.emplace_back();
  for (const Unsorted& record : unsorted_) {
    from_zero_.reset(record.words);
    from_zero_.unpack(&unsorted_bytes_[record.offset]);
    append(run, {from_zero_.words(), record.words});
  }
  end_block(run);
  run.bytes = std::vector<char>();
  unsorted_.clear();
  unsorted_used_ = 0;
}

void Block::read(std::vector<char>& bytes) const {
  make_room(bytes, size + Packer::most_bytes(0));
  scratch->read(offset, size, bytes.data());
}

void Runs::end_adding() {
  if (std::exchange(is_reading_, true)) return;
  if (!unsorted_.empty()) sort_unsorted();
  unsorted_ = std::vector<Unsorted>();
  unsorted_bytes_ = std::vector<char>();
  for (Run& run : runs_) {
    end_block(run);
    run.bytes = std::vector<char>();
  }
}

void Runs::absorb(Runs& other) {
  end_adding();
  other.end_adding();
  std::ranges::move(other.runs_, std::back_inserter(runs_));
  std::ranges::move(other.scratches_, std::back_inserter(scratches_));
  size_ += other.size_;
}

}  // namespace xfertrace
