// The client of the helper process that names arrays for notify lines. A separate process does that
// work so that the traced one never reads DWARF. The server is viewer/xfertrace/naming/live.py.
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
  // Returns false once the helper has failed, and while the time allowed for waiting is used up.
  // Each of those prints one warning. It also returns false while the process has no free
  // descriptor.
  [[nodiscard]] bool may_ask();

  // Sends a request, after starting the helper if this is the first. It returns nothing if the
  // helper fails or answers too late.
  std::optional<std::string> ask(std::string_view request);

  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  // These two return a description of the failure, or null. An answer that comes too late is not a
  // failure, and leaves `answer` empty.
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
