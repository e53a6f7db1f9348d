#include "tables/parallel_decoder.h"

namespace xfertrace::tables {
namespace {

// This is above any id of the first half. The gap does no harm, as only the order of copies' ids
// matters.
constexpr int64_t kFirstCopyId = int64_t{1} << 40U;

}  // namespace

ParallelDecoder::ParallelDecoder(const Workspace& workspace, const std::string& path,
                                 std::string_view snapshot, ItemLists& item_lists)
    : chunks_(path, snapshot),
      start_(chunks_.skip_to_second_half()),
      definitions_(workspace, decoder_),
      commands_(workspace, definitions_),
      calls_(decoder_, commands_, item_lists),
      other_records_(workspace) {
  decoder_.table_named("copies").next_id = kFirstCopyId;
  background_.start([this] { read(); });
}

void ParallelDecoder::read() {
  std::string others;
  decoder_.keep_stored_records_in(&others);
  while (is_intact_ && !is_unwanted_) {
    const std::optional<ChunkRecords> records = chunks_.next();
    if (!records) break;
    others.clear();
    is_intact_ = decoder_.decode(*records) && chunks_.damaged_parts() == 0;
    decoder_.clear_rows();
    other_records_.append(others);
    other_sizes_.push_back(others.size());
  }
  decoder_.keep_stored_records_in(nullptr);
}

bool ParallelDecoder::can_follow(const Decoder& first) {
  background_.wait();
  return is_intact_ && chunks_.damaged_parts() == 0 && !chunks_.is_cut() &&
         decoder_.is_independent_of(first);
}

void ParallelDecoder::visit_other_records(const std::function<void(const ChunkRecords&)>& visitor) {
  std::string bytes;
  uint64_t offset = 0;
  for (const size_t size : other_sizes_) {
    bytes.resize(size);
    other_records_.read(offset, size, bytes.data());
    offset += size;
    visitor({.bytes = bytes});
  }
}

}  // namespace xfertrace::tables
