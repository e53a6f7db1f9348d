// What must be kept of a file's old chunks, so that later copies get the names that they have in
// the whole file. That is the definitions, the memory that is still allocated, and the examples:
// the few calls at which the recorder searched for a pointer or first met a Python object.
//
// A kind of record that remainder.cpp does not mention counts as a definition, and is kept for
// good.
#pragma once

#include <list>
#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "decode/decoder.h"
#include "decode/old_calls.h"

namespace xfertrace {

class Remainder {
 public:
  Remainder();
  Remainder(const Remainder&) = delete;
  Remainder& operator=(const Remainder&) = delete;

  // Takes what is needed from a sealed chunk, which no later excerpt will have.
  void retire(Snapshot::CommitMark chunk, ChunkReader& reader);
  // All that an excerpt needs besides these chunks, for the calls after `horizon`.
  std::vector<Snapshot::Piece> pieces_beside(std::span<const Snapshot::CommitMark> chunks,
                                             int64_t horizon, ChunkReader& reader);

 private:
  struct Block {
    int64_t call = 0;
    std::string record, release;
  };
  // A `Staging` or an `InspectedCall`.
  struct Detail {
    int64_t call;
    std::string record;
  };
  struct Window {
    int64_t finish = 0;
    // A chunk that is not retired has one of its records.
    bool is_recent = false;
  };

  void observe_references();
  void observe_lasting_records();
  void skim(Snapshot::CommitMark chunk, ChunkReader& reader);
  void add_example(int64_t call);
  void use_range_name(int64_t name);
  void fetch_examples(ChunkReader& reader);
  void fetch_makers(ChunkReader& reader);
  std::string windows_since(int64_t horizon);

  Decoder decoder_;
  // Otherwise a chunk is only skimmed for what it refers to.
  bool is_retiring_ = false;

  std::string definitions_;
  std::map<int64_t, std::string> strings_;
  // A program can make new names of ranges without end, so only the last used are kept.
  std::list<int64_t> range_names_;
  std::unordered_map<int64_t, std::list<int64_t>::iterator> range_name_places_;
  // Records that a later one supersedes, each with its time or id: a timing span by its API, and a
  // stream by its handle.
  std::map<int64_t, std::pair<int64_t, std::string>> timing_spans_;
  std::map<std::pair<int64_t, int64_t>, std::pair<int64_t, std::string>> streams_;
  // By their starts. Those that closed before the horizon are merged into `past_windows_`.
  std::map<int64_t, Window> windows_;
  std::pair<int64_t, int64_t> past_windows_{INT64_MAX, 0};

  OldCalls old_calls_;
  std::unordered_set<int64_t> examples_;
  std::set<int64_t> unfetched_examples_;
  // The inspections and the stagings' searches that have an example, each with its field's number.
  std::set<std::pair<int, int64_t>> exemplified_;
  std::vector<Snapshot::Piece> example_pieces_;
  std::unordered_set<int64_t> memory_of_examples_;

  std::map<int64_t, Block> blocks_;
  // The calls that made those, and the ones that made the recent chunks' blocks.
  std::map<int64_t, std::string> makers_;
  std::set<int64_t> recent_makers_;

  // Of the chunk that is being retired.
  std::vector<Detail> details_;
  std::vector<int64_t> changed_blocks_;
};

}  // namespace xfertrace
