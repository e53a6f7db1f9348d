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
  uint64_t largest_trace = UINT64_MAX;  // in bytes
  bool hashes = false;
  bool inspects = true;
  bool compares = true;
  bool quiet = false;
  std::pair<dev_t, ino_t> standard_error{};
  // Warnings about invalid settings. They are printed only once the process uses a GPU, so that a
  // shell that merely has the recorder preloaded stays silent.
  std::vector<std::string> warnings;
};

const Settings& settings();

// Set by libxfertrace_check.so as it loads.
inline bool is_checking = false;

}  // namespace xfertrace
