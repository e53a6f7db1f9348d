// The `xfertrace` command. The commands themselves are in Python, and this supervises them.
//
// It is native because CPython ignores SIGPIPE and SIGXFSZ, and may set LC_CTYPE, before any script
// runs. Only a program that comes before Python can hand the traced one what its caller meant it to
// have, and only one that outlives Python can say why that died.
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <stdexcept>

#include "program.h"
#include "signal_relay.h"
#include "viewer.h"

namespace xfertrace::supervisor {
namespace {

// An installer writes the right interpreter into a script's first line, and cannot do so for a
// native program. So the wheel has a script too, which is installed in the same directory.
Words python_command(const Words& arguments) {
  const auto own = std::filesystem::read_symlink("/proc/self/exe");
  Words command = {own.parent_path() / "xfertrace-python"};
  if (access(command[0].c_str(), X_OK) != 0) {
    throw std::runtime_error(command[0] + " is missing; link to xfertrace rather than copy it");
  }
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

// Signals stay blocked while Python makes the plan, and are passed to the program as it starts.
int run(const Words& arguments, const Inheritance& inheritance) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  const Viewer planner(python_command(arguments), kAllSignals, ends[1]);
  close(ends[1]);
  const Words plan = split_words(read_all(ends[0]));
  close(ends[0]);
  int status = 0;
  waitpid(planner.pid(), &status, 0);
  status = planner.conclude(status);
  // There is no plan after --help.
  return status != 0 || plan.empty() ? status : follow(parse_plan(plan), inheritance);
}

int dispatch(Words arguments, const Inheritance& inheritance) {
  if (!arguments.empty() && arguments[0] == "--") arguments.erase(arguments.begin());
  const std::string name = arguments.empty() ? "" : arguments[0];
  if (name == "run") return run(arguments, inheritance);
  // `python -m xfertrace run` has made the plan already.
  if (name == "--follow-plan") {
    return follow(parse_plan({arguments.begin() + 1, arguments.end()}), inheritance);
  }
  SignalRelay relay;
  const Viewer viewer(python_command(arguments), inheritance.blocked());
  return viewer.conclude(relay.relay_until_end(viewer.pid()));
}

}  // namespace
}  // namespace xfertrace::supervisor

int main(int count, char** words) {
  using namespace xfertrace::supervisor;
  const Inheritance inheritance;
  try {
    end_as(dispatch({words + 1, words + count}, inheritance));
  } catch (const std::exception& error) {
    say(error.what());
    return kErrorStatus;
  }
}
