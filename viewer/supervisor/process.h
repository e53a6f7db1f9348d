// What the supervisor needs of POSIX. Its functions throw std::system_error.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace xfertrace::supervisor {

using Words = std::vector<std::string>;

// The exit status for any error in xfertrace itself.
inline constexpr int kErrorStatus = 2;

// A set of signals as the kernel has it. glibc's functions would leave out the two that it uses.
using SignalSet = uint64_t;
inline constexpr SignalSet kAllSignals = ~SignalSet{0};
constexpr SignalSet only(int signal) { return SignalSet{1} << (signal - 1); }

// Returns the set that was blocked before.
SignalSet set_blocked(SignalSet blocked);

// The signal state that the supervisor inherited. It has to change that state for its own work, and
// restores it for the traced program.
class Inheritance {
 public:
  // From here on all signals are blocked, and so wait until they can be passed on.
  Inheritance();

  [[nodiscard]] SignalSet blocked() const { return blocked_; }

  // For a process that is about to become the traced program.
  void restore() const;

 private:
  SignalSet blocked_;
  bool ignores_children_;
};

// Closes every descriptor that came from the caller, other than `kept`. A pipe that the program
// closes must then be closed for whoever is at its other end, as it would be without us.
void close_inherited_descriptors(int kept);

// Throws if the result of a system call is negative.
int checked(int result, const char* what);

// Runs `body` in a new process, and returns its pid. The child gets the signal `on_orphaning` if
// the supervisor dies.
pid_t start_child(int on_orphaning, const std::function<void()>& body);

// Returns only if it fails, with errno set. Like a shell, it searches PATH, and gives a script that
// has no #! line to /bin/sh.
void execute(const std::string& file, const Words& arguments, const Words& environment);

// This process's environment, in which each of `settings` replaces or adds a variable. All other
// entries stay as they are, also those that are repeated or have no equals sign.
Words environment_with(const Words& settings);

// Reads to the end.
std::string read_all(int descriptor);

// Each word is ended by a null character.
Words split_words(const std::string& text);

inline constexpr const char* kMessagePrefix = "xfertrace: ";
void say(const std::string& message);

// Lets a signal have its default effect on the supervisor, which otherwise blocks all signals.
void take_default_action(int signal);

// Exits, or dies by a signal, as the child with this status from waitpid did.
[[noreturn]] void end_as(int status);

}  // namespace xfertrace::supervisor
