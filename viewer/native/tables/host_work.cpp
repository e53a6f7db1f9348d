#include "tables/host_work.h"

namespace xfertrace::tables {
namespace {

// The recorder follows no host copy of fewer bytes, so the last piece of a copy may be missing.
constexpr int64_t kLeastFollowedBytes = 64 << 10;
constexpr size_t kMostSeenTemporaries = size_t{1} << 16U;
// For an estimate, it is not certain that nothing else was done while there was a
// temporary. So no more time is counted than the slowest conversions take, such as from a Python
// list.
constexpr int64_t kMostNsForByte = 20;
// The two series of `inspections_`.
constexpr int64_t kSources = 0, kReceivers = 1;

}  // namespace

HostWork::HostWork(const Workspace& workspace, Decoder& decoder, const Definitions& definitions)
    : definitions_(definitions), pieces_(workspace), inspections_(workspace) {
  decoder.observe("stagings", [this](const Table& row, int64_t) { add_piece(row); });
  decoder.divert("inspected_calls", [this](const Table& row, int64_t) {
    using enum pb::InspectedCall::Field;
    if (row[inspection] != 0) inspections_.add({kSources, row[inspected_delta], {row[inspection]}});
    if (row[receiver] != 0) inspections_.add({kReceivers, row[inspected_delta], {row[receiver]}});
    is_in_trace_ = true;
  });
}

void HostWork::add_piece(const Table& row) {
  using enum pb::Staging::Field;
  const Piece piece{row[call],    row[time],   row[kind],        row[duration],     row[bytes],
                    row[address], row[memory], row[host_memory], row[segments],     row[label],
                    row[stack],   row[search], row[is_estimate], row[is_tentative], row[extent]};
  pieces_.add(piece);
  is_in_trace_ = true;
  // A `memcpy` is seen from the first, so no unseen array is like it.
  const bool is_host_copy =
      piece.kind == static_cast<int64_t>(StagingKind::BOUNCED) && piece.is_estimate == 0;
  if (is_host_copy || piece.address == 0 || piece.bytes == 0) return;
  const std::array key{definitions_.place_of(piece.stack), piece.bytes};
  if (seen_temporaries_.size() == kMostSeenTemporaries && !seen_temporaries_.contains(key)) return;
  SeenTemporaries& seen = seen_temporaries_.try_emplace(key, SeenTemporaries{piece}).first->second;
  if (++seen.count == 2) seen.second_call = piece.call;
  seen.last_call = piece.call;
  seen.do_all_agree = seen.do_all_agree && piece.kind == seen.first.kind &&
                      piece.segments == seen.first.segments &&
                      piece.host_memory == seen.first.host_memory;
}

// Two pieces that do not touch could be any two arrays. More of them are the rows of one if they
// have the same size and pitch.
bool HostWork::are_of_one_array(const std::vector<Piece>& pieces) {
  constexpr size_t kLeastRows = 3;
  const auto step_to = [&pieces](size_t at) {
    return static_cast<int64_t>(static_cast<uint64_t>(pieces[at].address) - pieces[at - 1].address);
  };
  const Piece& first = pieces.front();
  bool is_contiguous = true;
  bool is_regular = pieces.size() >= kLeastRows;
  for (size_t at = 1; at < pieces.size(); ++at) {
    const Piece& piece = pieces[at];
    if (piece.bytes == 0) continue;
    if (piece.stack != first.stack || piece.memory != first.memory || piece.label != first.label) {
      return false;
    }
    is_contiguous = is_contiguous && step_to(at) == pieces[at - 1].bytes;
    is_regular = is_regular && piece.bytes == first.bytes && step_to(at) == step_to(1) &&
                 step_to(at) >= piece.bytes;
  }
  return is_contiguous || is_regular;
}

int64_t HostWork::inspection_of(int64_t series, int64_t call) {
  const Point* const found = inspections_.exactly(series, call);
  return found != nullptr ? found->values[0] : 0;
}

// A call's argument is watched only after it has once made a temporary. That first array is taken
// to be like the later ones, if there are several and they are all alike.
std::optional<HostWork::Piece> HostWork::like_later_arrays(CopyRow& row, const Piece& unseen) {
  const auto found = seen_temporaries_.find({definitions_.place_of(unseen.stack), unseen.bytes});
  if (found == seen_temporaries_.end() || unseen.kind != 0) return std::nullopt;
  const auto& [first, second_call, last_call, count, do_all_agree] = found->second;
  if (count < 2 || !do_all_agree) return std::nullopt;
  const int64_t inspection = inspection_of(kSources, first.call);
  if (inspection == inspection_of(kSources, second_call) &&
      inspection == inspection_of(kSources, last_call)) {
    row.inspection = inspection;
  }
  Piece piece = unseen;
  piece.kind = first.kind;
  piece.segments = first.segments;
  piece.extent = first.extent;
  piece.host_memory = first.host_memory;
  return piece;
}

void HostWork::describe_staging(CopyRow& row, const std::vector<Piece>& pieces) {
  Piece array = pieces.front();
  if (!are_of_one_array(pieces)) array.address = array.host_memory = 0;
  int64_t bytes = 0;
  int64_t time = 0;
  int64_t segments = 0;
  std::optional<int64_t> next_address;
  for (const Piece& piece : pieces) {
    add_to(time, piece.duration);
    if (piece.bytes == 0) continue;
    add_to(bytes, piece.bytes);
    add_to(segments, piece.address == next_address ? 0 : std::max<int64_t>(piece.segments, 0));
    next_address = static_cast<int64_t>(static_cast<uint64_t>(piece.address) + piece.bytes);
  }
  // A host copy that makes up only a part of the transfer is an update of the pinned array itself.
  if (bytes < std::max(row.copy.bytes - kLeastFollowedBytes, (row.copy.bytes / 2) + 1)) return;

  const std::optional<Piece> later =
      array.address == 0 ? like_later_arrays(row, array) : std::nullopt;
  if (array.is_tentative != 0 && !later) return;

  Staged& staged = row.staged;
  staged.staging = array.kind;
  staged.staging_ns = time;
  const auto estimate = [&] {
    staged.staging_ns = std::min(time, bytes * kMostNsForByte);
    row.time_basis = TimeBasis::kEstimated;
  };
  if (array.is_estimate != 0) estimate();
  const bool is_bounced = array.kind == static_cast<int64_t>(StagingKind::BOUNCED);
  if (is_bounced && array.address == 0) {
    staged.array_memory = row.host_memory;
    return;
  }
  staged.address = unless_zero(array.address);
  if (array.address == 0) {
    if (!later) {
      staged.array_memory = unless_zero(array.host_memory);
      row.segments = kNull;
      if (time != 0) estimate();
      return;
    }
    array = *later;
    segments = array.segments;
  }
  row.segments = std::max<int64_t>(segments, 1);
  staged.staging = row.segments > 1 ? static_cast<int64_t>(StagingKind::PACKED) : array.kind;
  staged.array_memory = unless_zero(array.host_memory);
  staged.array_extent = unless_zero(array.extent);
  staged.memory = array.memory;
  staged.label = array.label;
  staged.stack = is_bounced ? array.stack : 0;
  staged.search = array.search;
}

[[gnu::noinline]] void HostWork::look_up(CopyRow& row) {
  row.inspection = inspection_of(kSources, row.call_id);
  row.receiver = inspection_of(kReceivers, row.call_id);
  own_pieces_.clear();
  for (uint64_t at = pieces_.count_below({row.call_id, INT64_MIN});
       at < pieces_.size() && pieces_[at].call == row.call_id; ++at) {
    own_pieces_.push_back(pieces_[at]);
  }
  if (!own_pieces_.empty()) describe_staging(row, own_pieces_);
}

}  // namespace xfertrace::tables
