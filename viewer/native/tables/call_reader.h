#pragma once

#include <unordered_map>

#include "decode/decoder.h"
#include "tables/commands.h"
#include "tables/item_lists.h"

namespace xfertrace::tables {

// Takes the calls and the device's records from the decoder, and puts each call together with its
// copies and its result, which can lie anywhere in the file.
class CallReader {
 public:
  CallReader(Decoder& decoder, Commands& commands, ItemLists& item_lists);

  // Stalls are also stored in a raw table, so only the decoder that stores its rows passes them on.
  void add_stall(const Table& row);
  // Takes over the calls without a result, and the results without a call, from the reader of a
  // later part of the file.
  void absorb(CallReader& later);
  void end_of_file();

 private:
  // A call as `Commands` takes it.
  using CallWords = std::vector<int64_t>;
  struct Result {
    int64_t has_returned, delay, duration, result, error, correlation, event, mapped_address;
    int64_t overhead, asleep;
    Evidence evidence;
  };

  void add_copy(const Table& row, int64_t id);
  void add_call(const Table& row, int64_t id);
  void add_return(const Table& row);
  void add_work(const Table& row);
  int64_t* room_for(size_t words);
  void set_latest_aside();
  void close_latest(const Result& result);
  void close_early(int64_t id);
  void close_other(int64_t id, Result result);
  void close(std::span<int64_t> words, const Result& result);

  Commands& commands_;
  ItemLists& item_lists_;
  ItemLists::Numbers known_lists_;

  // A call's result is nearly always the next record, so the call waits for it where it was read.
  CallWords latest_ = CallWords(kWordsIn<Call>);
  size_t latest_size_ = kWordsIn<Call>;
  bool is_latest_open_ = false;
  std::unordered_map<int64_t, CallWords> open_calls_;
  std::unordered_map<int64_t, Result> early_results_;
};

}  // namespace xfertrace::tables
