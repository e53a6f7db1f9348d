#pragma once

#include <cstdint>

extern "C" {

// What lanes_api.cpp makes of the slices, and track_events_api.cpp encodes.
struct XftTrackEvent {
  // Lanes are numbered from 0, in the order of their first use.
  int64_t lane, time;
  // The slice that begins. If it is negative, the lane's innermost open slice ends.
  int64_t row;
};
}
