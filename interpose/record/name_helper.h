// The process that names arrays for notify lines, so that no DWARF is read in the traced one.
// viewer/xfertrace/naming/live.py is the other end.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <optional>
#include <string>
#include <string_view>

namespace xfertrace {

class NameHelper {
 public:
  // Starts the helper at the first request. Nothing, from the first failure on, and one warning.
  std::optional<std::string> ask(std::string_view request);

  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  // These return why they could not, or null.
  const char* start();
  const char* exchange(std::string_view request, std::string& answer) const;

  // Each request has its own connection, as the recorder keeps no descriptor.
  sockaddr_un address_{};
  socklen_t address_size_ = 0;
  bool has_failed_ = false;
};

}  // namespace xfertrace
