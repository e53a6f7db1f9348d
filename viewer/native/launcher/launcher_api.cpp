// The recorder's own rule for ranks, behind a C interface for xfertrace/rank.py.
#include "record/launcher.h"

// Returns -1 unless a launcher started the calling process as one of several ranks. A rank that has
// no job from a launcher was started by hand, and `run` gives it a job and a report of its own.
extern "C" [[gnu::visibility("default")]] int64_t xft_rank_among_several() {
  const xfertrace::RankInfo info = xfertrace::rank_info();
  return info.has_peers() && !info.job.empty() ? int64_t{info.rank.value_or(0)} : -1;
}
