#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/environment.h"
#include "trace_fields.h"

namespace xfertrace {

using Timing = pb::TimingSpan::Mode;

enum class Capture : uint8_t { kAll, kProfilerApi, kRange, kManual };

// The bits of XFERTRACE_NOTIFY, as in PGI_ACC_NOTIFY.
inline constexpr unsigned kNotifyLaunches = 1;
inline constexpr unsigned kNotifyTransfers = 2;
inline constexpr unsigned kNotifyAllocations = 16;

// Read once at load, before the program can change its directory or its environment.
struct Settings {
  std::string start_directory;
  std::string output_directory;  // absolute
  bool is_output_given = false;
  std::string job;
  std::string cupti;
  std::string package_directories;  // where NVIDIA's wheels may be; colon-separated
  unsigned notify = 0;
  // For the process that names the arrays of notify lines.
  std::string python;
  std::vector<std::string> helpers_environment;
  Timing timing = Timing::DEVICE;
  Capture capture = Capture::kAll;
  std::string capture_range;
  // In nanoseconds.
  uint64_t delay = 0;
  uint64_t duration = UINT64_MAX;
  // Those of the three variables that limit recording, as the user set them.
  std::string window_settings;
  uint64_t largest_trace = UINT64_MAX;  // in bytes
  bool hashes = false;
  bool inspects = true;
  bool compares = true;
  bool quiet = false;
  std::pair<dev_t, ino_t> standard_error{};
  // Warnings about invalid settings. They are printed only once the process uses a GPU, so that a
  // shell that merely has the recorder preloaded stays silent.
  std::vector<std::string> warnings;

  // Whether they ask for less than the whole run.
  [[nodiscard]] bool is_armed() const { return !window_settings.empty(); }
};

const Settings& settings();

// Set by libxfertrace_check.so as it loads.
inline bool is_checking = false;

}  // namespace xfertrace
