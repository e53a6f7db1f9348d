#include "storage/merge.h"

#include <algorithm>
#include <utility>

namespace xfertrace {

Merge::Merge(Runs& runs) : runs_(runs), is_later_{runs.key_words_} {
  runs.end_adding();
  // A run's packer has room for its longest record.
  for (const Runs::Run& run : runs.runs_) cursors_.push_back({&run.blocks, run.last});
  for (Cursor& cursor : cursors_) {
    if (cursor.advance()) heap_.push_back(&cursor);
  }
  std::ranges::make_heap(heap_, is_later_);
}

[[gnu::noinline]] bool Merge::Cursor::read_next_block() {
  if (blocks_read == blocks->size()) return false;
  const Block& block = (*blocks)[blocks_read++];
  block.read(bytes);
  last.reset();
  at = 0;
  end = block.size;
  has_begun_block = true;
  return true;
}

[[gnu::noinline]] const int64_t* Merge::next_of_all() {
  heap_.push_back(current_);
  std::ranges::push_heap(heap_, is_later_);
  return next_of_others();
}

[[gnu::noinline]] const int64_t* Merge::next_of_others() {
  current_ = nullptr;
  if (heap_.empty()) return nullptr;
  std::ranges::pop_heap(heap_, is_later_);
  current_ = heap_.back();
  heap_.pop_back();
  return current_->last.words();
}

// Moves whole blocks to the merged run without unpacking them, as long as no other run has a record
// in their range. Returns whether it moved any.
bool Merge::adopt_blocks(Runs::Run& merged, Cursor& cursor) {
  if (!std::exchange(cursor.has_begun_block, false)) return false;
  const std::vector<Block>& blocks = *cursor.blocks;
  const size_t first = cursor.blocks_read - 1;
  size_t index = first;
  for (; index + 1 < blocks.size(); ++index) {
    const Block& next = blocks[index + 1];
    if (!heap_.empty() && runs_.compare(next.key.data(), heap_.front()->last.words()) >= 0) break;
    runs_.end_block(merged);
    merged.blocks.emplace_back(blocks[index]).position = merged.size;
    merged.size += next.position - blocks[index].position;
  }
  if (index == first) return false;
  cursor.blocks_read = index;
  cursor.at = cursor.end;
  return true;
}

std::vector<Block> Merge::as_one_run(size_t words) {
  if (cursors_.size() == 1) return *cursors_[0].blocks;
  Runs::Run merged;
  while (const int64_t* const record = next()) {
    if (!adopt_blocks(merged, *current_)) runs_.append(merged, {record, words});
  }
  runs_.end_block(merged);
  return std::move(merged.blocks);
}

}  // namespace xfertrace
