#include "record/settings.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <climits>
#include <cmath>
#include <cstdlib>
#include <cstring>

namespace xfertrace {
namespace {

std::string current_directory() {
  std::array<char, PATH_MAX> path{};
  return getcwd(path.data(), path.size()) != nullptr ? path.data() : ".";
}

// The variable is made absolute in the environment too, so that it means the same to a child in
// another directory. Only its pointer is replaced there, which is safe while other threads read it.
std::string absolute_path_in(const char* variable, const std::string& base) {
  std::string path = environment(variable);
  if (path.starts_with('/')) return path;
  path.insert(0, base + "/");
  // `environ` is edited directly, because a shell defines its own putenv and setenv, and those do
  // not work before its `main` has run.
  const std::string prefix = std::string(variable) + "=";
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!base.starts_with('/') || !std::string_view(*entry).starts_with(prefix)) continue;
    if (char* absolute = strdup((prefix + path).c_str())) *entry = absolute;
  }
  return path;
}

void read_paths(Settings& result) {
  const std::string& base = result.start_directory;
  result.is_output_given = !environment("XFERTRACE_OUTPUT").empty();
  result.output_directory =
      result.is_output_given ? absolute_path_in("XFERTRACE_OUTPUT", base) : base;
  // A bare file name is looked up on the library path.
  result.cupti = environment("XFERTRACE_CUPTI");
  if (result.cupti.find('/') != std::string::npos)
    result.cupti = absolute_path_in("XFERTRACE_CUPTI", base);
}

void read_notify(Settings& result) {
  const std::string text = environment("XFERTRACE_NOTIFY");
  char* end = nullptr;
  const long mask = std::strtol(text.c_str(), &end, 0);
  if (*end == '\0' && mask >= 0) {
    result.notify = static_cast<unsigned>(mask);
  } else {
    result.warnings.push_back("XFERTRACE_NOTIFY=" + text +
                              " is ignored: give a sum of 1 (launches), 2 (transfers) and 16 "
                              "(allocations)");
  }
}

void read_for_helper(Settings& result) {
  result.python = environment("XFERTRACE_PYTHON");
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("LD_PRELOAD="))
      result.helpers_environment.emplace_back(*entry);
  }
}

void read_timing(Settings& result) {
  const std::string text = environment("XFERTRACE_TIMING");
  if (text == "host") {
    result.timing = Timing::HOST;
  } else if (text == "sampled") {
    result.timing = Timing::SAMPLED;
  } else if (!text.empty() && text != "device") {
    result.warnings.push_back("XFERTRACE_TIMING=" + text +
                              " is ignored: give device, sampled or host");
  }
}

void read_capture(Settings& result) {
  constexpr std::string_view kRange = "range:";
  const std::string text = environment("XFERTRACE_CAPTURE");
  if (text == "profiler-api") {
    result.capture = Capture::kProfilerApi;
  } else if (text == "manual") {
    result.capture = Capture::kManual;
  } else if (text.starts_with(kRange) && text != kRange) {
    result.capture = Capture::kRange;
    result.capture_range = text.substr(kRange.size());
  } else if (!text.empty() && text != "all") {
    result.warnings.push_back("XFERTRACE_CAPTURE=" + text +
                              " is ignored: give all, profiler-api, range:NAME or manual");
  }
}

void read_seconds(Settings& result, const char* variable, bool allows_zero, uint64_t& nanoseconds) {
  constexpr double kMostSeconds = 1e9;
  const std::string text = environment(variable);
  if (text.empty()) return;
  double seconds = -1;
  const char* const last = text.data() + text.size();
  const bool is_number = std::from_chars(text.data(), last, seconds).ptr == last;
  if (is_number && (seconds > 0 || (allows_zero && seconds == 0)) && std::isfinite(seconds)) {
    nanoseconds = static_cast<uint64_t>(std::min(seconds, kMostSeconds) * 1e9);
  } else {
    result.warnings.push_back(variable + ("=" + text) + " is ignored: give a number of seconds" +
                              (allows_zero ? "" : " above 0") + ", such as 2.5");
  }
}

void read_windows(Settings& result) {
  read_seconds(result, "XFERTRACE_DELAY", true, result.delay);
  read_seconds(result, "XFERTRACE_DURATION", false, result.duration);
  read_capture(result);
  for (const auto& [variable, is_limit] :
       {std::pair("XFERTRACE_DELAY", result.delay != 0),
        std::pair("XFERTRACE_DURATION", result.duration != UINT64_MAX),
        std::pair("XFERTRACE_CAPTURE", result.capture != Capture::kAll)}) {
    if (!is_limit) continue;
    std::string& all = result.window_settings;
    all.append(all.empty() ? "" : " ").append(variable).append("=").append(environment(variable));
  }
}

void read_largest_trace(Settings& result) {
  // Below this, a trace would end before it has described the process.
  constexpr double kSmallest = 64 << 10;
  constexpr std::string_view kUnits = "KMGT";
  const std::string text = environment("XFERTRACE_MAX_SIZE");
  if (text.empty()) return;
  double bytes = 0;
  const char* const last = text.data() + text.size();
  const char* end = std::from_chars(text.data(), last, bytes, std::chars_format::fixed).ptr;
  if (const size_t unit = kUnits.find(static_cast<char>(std::toupper(*end)));
      unit < kUnits.size()) {
    bytes *= static_cast<double>(uint64_t{1} << (10 * (unit + 1)));
    ++end;
  }
  if (end == last && bytes >= kSmallest && bytes < 0x1p63) {
    result.largest_trace = static_cast<uint64_t>(bytes);
  } else {
    result.warnings.push_back("XFERTRACE_MAX_SIZE=" + text +
                              " is ignored: give 64K or more, in bytes or with K, M, G or T");
  }
}

void read_switch(Settings& result, const char* variable, bool& is_on) {
  const std::string text = environment(variable);
  if (text == "0" || text == "1") {
    is_on = text == "1";
  } else if (!text.empty()) {
    result.warnings.push_back(variable + ("=" + text) + " is ignored: give 1 or 0");
  }
}

[[gnu::noinline, gnu::cold]] const Settings* read_settings() {
  Settings result;
  result.start_directory = current_directory();
  read_paths(result);
  result.job = environment("XFERTRACE_JOB");
  result.package_directories = environment("XFERTRACE_SITE_PACKAGES");
  result.quiet = environment("XFERTRACE_QUIET") == "1";
  read_notify(result);
  if (result.notify != 0) read_for_helper(result);
  read_timing(result);
  read_windows(result);
  read_switch(result, "XFERTRACE_HASH", result.hashes);
  read_switch(result, "XFERTRACE_INSPECT", result.inspects);
  read_switch(result, "XFERTRACE_FINGERPRINT", result.compares);
  read_largest_trace(result);
  struct stat status{};
  if (fstat(STDERR_FILENO, &status) == 0) result.standard_error = {status.st_dev, status.st_ino};
  return new Settings(std::move(result));
}

}  // namespace

const Settings& settings() {
  static const Settings* const kSettings = read_settings();
  return *kSettings;
}

}  // namespace xfertrace
