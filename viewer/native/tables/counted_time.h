// The one rule for which calls and which time count: those within the recorder's windows, the
// command's time limits and its NVTX range.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "decode/decoder.h"
#include "tables/rows.h"
#include "tables/windows.h"

namespace xfertrace::tables {

// The part of a file that the user asked about, as in viewer/xfertrace/trace/filter.py. Waits,
// names and neighbours are still worked out from the whole file.
struct Filter {
  int64_t start, end;
  std::optional<std::vector<int64_t>> devices;
  // The string ids of the range's name.
  std::optional<std::vector<int64_t>> ranges;
};

class CountedTime {
 public:
  CountedTime(Filter filter, Decoder& decoder, const Windows& windows);

  void end_of_file();

  [[nodiscard]] bool contains(int64_t time) const;
  // For how long time has counted without a break, at a time that counts.
  [[nodiscard]] int64_t unbroken_until(int64_t time) const;
  // Whether the call counts, as one on that device.
  [[nodiscard]] bool keeps(const Call& call, int64_t device) const;
  [[nodiscard]] std::vector<CountedRow> rows(int64_t process) const;

 private:
  // The start and the finish of each.
  using Spans = std::vector<std::pair<int64_t, int64_t>>;

  static void merge(Spans& spans);
  static Spans intersection(const Spans& some, const Spans& others);
  static bool is_in(const Spans& spans, int64_t time);
  [[nodiscard]] bool is_in_range(const Call& call) const;

  Filter filter_;
  const Windows& windows_;
  Spans spans_;
  // The chosen range's spans, for each thread that has ranges of any name.
  std::map<int64_t, Spans> by_thread_;
};

}  // namespace xfertrace::tables
