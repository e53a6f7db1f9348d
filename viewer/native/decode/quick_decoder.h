// A shortcut through the four kinds of records of which a trace has millions. Any record that
// quick_row.h does not take is left, untouched, to the decoder's general way.
#pragma once

#include "decode/decoder.h"
#include "decode/quick_row.h"
#include "trace_fields.h"

namespace xfertrace {

// Gives a decoder's calls, copies, returns and device work to the sink, in place of storing them.
// Each of its four functions takes a `Table` or a `QuickRow`.
template <class Sink>
class QuickDecoder {
 public:
  QuickDecoder(Decoder& decoder, Sink& sink)
      : decoder_(decoder),
        sink_(sink),
        calls_(decoder.divert("calls", [&sink](auto& row, auto id) { sink.add_call(row, id); })),
        copies_(decoder.divert("copies", [&sink](auto& row, auto id) { sink.add_copy(row, id); })),
        returns_(decoder.divert("returns", [&sink](auto& row, auto) { sink.add_return(row); })),
        work_(decoder.divert("device_work", [&sink](auto& row, auto) { sink.add_work(row); })) {
    decoder.set_shortcut([this](std::string_view bytes) { return take_records(bytes); });
  }

 private:
  static constexpr std::string_view kCall = "Call", kCopy = "Copy", kReturn = "Return",
                                    kWork = "DeviceWork";

  static constexpr char key_of(pb::Chunk::Field field) {
    return static_cast<char>(static_cast<unsigned>(field) << 3U | 2U);
  }

  std::string_view take_records(std::string_view bytes) {
    using enum pb::Chunk::Field;
    // The longest record whose length takes one byte, with its key.
    constexpr size_t kLongest = 2 + 127;
    while (bytes.size() >= kLongest + kQuickSlackBytes && decoder_.has_room_for_rows(2)) {
      const auto length = static_cast<uint8_t>(bytes[1]);
      if (length >= 0x80) break;
      const std::string_view record(bytes.data() + 2, length);
      const bool is_taken = (bytes[0] == key_of(calls) && take_call(record)) ||
                            (bytes[0] == key_of(returns) && take_return(record)) ||
                            (bytes[0] == key_of(device_work) && take_work(record));
      if (!is_taken) break;
      bytes.remove_prefix(2 + length);
    }
    return bytes;
  }

  [[gnu::always_inline]] bool take_call(std::string_view record) {
    QuickRow<kCall> call(call_lists_);
    if (!call.read(calls_, record)) return false;
    if (call[pb::Call::Field::copies] != 0) {
      QuickRow<kCopy> copy(copy_lists_);
      if (!copy.read(copies_, call.nested()) || !calls_.seen.insert(calls_.next_id)) return false;
      copy.commit(copies_);
      sink_.add_copy(copy, decoder_.begin_row(copies_));
    } else if (!calls_.seen.insert(calls_.next_id)) {
      return false;
    }
    call.commit(calls_);
    sink_.add_call(call, decoder_.begin_row(calls_));
    return true;
  }

  [[gnu::always_inline]] bool take_return(std::string_view record) {
    QuickRow<kReturn> row(call_lists_);
    if (!row.read(returns_, record)) return false;
    const int64_t call = row[pb::Return::Field::call_delta];
    if (decoder_.is_oversized(call) || !returns_.seen.insert(call)) return false;
    row.commit(returns_);
    decoder_.begin_row(returns_);
    sink_.add_return(row);
    return true;
  }

  [[gnu::always_inline]] bool take_work(std::string_view record) {
    QuickRow<kWork> row(call_lists_);
    if (!row.read(work_, record)) return false;
    row.commit(work_);
    decoder_.begin_row(work_);
    sink_.add_work(row);
    return true;
  }

  Decoder& decoder_;
  Sink& sink_;
  Table &calls_, &copies_, &returns_, &work_;
  QuickLists call_lists_, copy_lists_;
};

}  // namespace xfertrace
