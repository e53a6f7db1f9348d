// The packets of a Perfetto trace that begin and end slices. A long trace has millions, for which
// Python is too slow. viewer/xfertrace/output/export/track_events.py writes the other packets, and
// gives each text its id. The field numbers are those of perfetto_trace.proto.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <protozero/pbf_writer.hpp>
#include <protozero/varint.hpp>
#include <span>
#include <string>

#include "perfetto/track_events.h"

extern "C" {

// A column of the slices. A slice whose value is INT64_MIN does not have this argument.
struct XftArgument {
  // The id of the argument's name.
  int64_t key;
  // Whether the values are ids of texts.
  bool is_text;
  const int64_t* values;
};

// Columns, with a row for each slice.
struct XftSlices {
  // Ids of texts.
  const int64_t* categories;
  const int64_t* names;
  // A row's flows are those from its own offset up to the next row's.
  const int64_t* flow_offsets;
  const int64_t* flows;
  const XftArgument* arguments;
  size_t argument_count;
  // Not a column: the id of each lane's track.
  const int64_t* tracks;
};

using XftPacketsCallback = void (*)(const char* packets, size_t size);
}

namespace {

using protozero::pbf_writer;

constexpr uint32_t kTracePacket = 1;
// Of TracePacket.
constexpr uint32_t kTimestamp = 8, kSequenceId = 10, kEvent = 11, kSequenceFlags = 13;
constexpr uint32_t kNeedsState = 2;
// Of TrackEvent.
constexpr uint32_t kCategory = 3, kAnnotation = 4, kType = 9, kName = 10, kTrack = 11, kFlow = 47;
constexpr int32_t kBegin = 1, kEnd = 2;
// Of DebugAnnotation.
constexpr uint32_t kKey = 1, kInteger = 4, kString = 17;

// Annotations are most of the work. A nested pbf_writer would move each one to fit its length in.
void add_annotation(pbf_writer& event, const XftArgument& argument, int64_t value) {
  // A varint's tag is its field's number, above three bits of zero for its wire type.
  const std::array<int64_t, 4> varints{kKey << 3U, argument.key,
                                       (argument.is_text ? kString : kInteger) << 3U, value};
  std::array<char, varints.size() * protozero::max_varint_length> bytes{};
  size_t size = 0;
  for (const int64_t varint : varints) {
    size += protozero::add_varint_to_buffer(&bytes[size], varint);
  }
  event.add_message(kAnnotation, bytes.data(), size);
}

void add_slice(pbf_writer& event, const XftSlices& slices, int64_t row) {
  event.add_int64(kCategory, slices.categories[row]);
  event.add_int64(kName, slices.names[row]);
  for (const XftArgument& argument : std::span(slices.arguments, slices.argument_count)) {
    if (argument.values[row] != INT64_MIN) add_annotation(event, argument, argument.values[row]);
  }
  for (int64_t flow = slices.flow_offsets[row]; flow < slices.flow_offsets[row + 1]; ++flow) {
    event.add_fixed64(kFlow, slices.flows[flow]);
  }
}

void add_packet(pbf_writer& trace, const XftSlices& slices, const XftTrackEvent& given) {
  pbf_writer packet(trace, kTracePacket);
  // Perfetto drops an event from before its clock began.
  packet.add_int64(kTimestamp, std::max<int64_t>(given.time, 0));
  packet.add_uint32(kSequenceId, 1);
  packet.add_uint32(kSequenceFlags, kNeedsState);
  pbf_writer event(packet, kEvent);
  event.add_enum(kType, given.row < 0 ? kEnd : kBegin);
  event.add_int64(kTrack, slices.tracks[given.lane]);
  if (given.row >= 0) add_slice(event, slices, given.row);
}

}  // namespace

// Calls `take` once, with a packet for each event, unless there is not enough memory for them.
extern "C" [[gnu::visibility("default")]] void xft_encode_track_events(const XftSlices* slices,
                                                                       const XftTrackEvent* events,
                                                                       size_t count,
                                                                       XftPacketsCallback take) {
  try {
    std::string packets;
    pbf_writer trace(packets);
    for (const XftTrackEvent& event : std::span(events, count)) add_packet(trace, *slices, event);
    take(packets.data(), packets.size());
  } catch (const std::bad_alloc&) {
    return;
  }
}
