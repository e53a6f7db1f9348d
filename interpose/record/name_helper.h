// The process that names arrays for notify lines, so that no DWARF is read in the traced one.
// viewer/xfertrace/naming/live.py is the other end.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace xfertrace {

class NameHelper {
 public:
  // False from the first failure on, and while the program has no time left to wait for an answer.
  // Each of the two gives one warning. It is also false while the process has no free descriptor.
  [[nodiscard]] bool may_ask();

  // Starts the helper at the first request. Nothing if it fails, or if its answer is late.
  std::optional<std::string> ask(std::string_view request);

  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  // These return why they could not, or null. A late answer is left empty.
  const char* start();
  const char* exchange(std::string_view request, std::string& answer) const;

  // How long the program may wait for the next answer.
  [[nodiscard]] uint64_t wait_limit() const;
  void warn_of_lateness();

  // Each request has its own connection, as the recorder keeps no descriptor.
  sockaddr_un address_{};
  socklen_t address_size_ = 0;
  bool has_failed_ = false;
  bool has_warned_ = false;
  uint64_t waited_ = 0;
};

}  // namespace xfertrace
