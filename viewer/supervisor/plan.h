#pragma once

#include "process.h"

namespace xfertrace::supervisor {

// What `xfertrace run` is to do. Python works it out from the command line, and
// viewer/xfertrace/plan.py writes it as words: KEY=VALUE for each item, "--", and the command.
struct Plan {
  Words command;
  // The program's name, in a form that is safe to print.
  std::string name;
  // Variables to set, as NAME=VALUE.
  Words settings;
  // The command that reports, to which the program's status is added. A launcher's rank has none.
  Words report;
  // Directories to remove once the program has ended.
  Words scratch;
  // The path of the program that witness.cpp builds.
  std::string witness;
  // A Python script that has started the supervisor, and passes its own signals on to it.
  pid_t caller = 0;
};

Plan parse_plan(const Words& words);

}  // namespace xfertrace::supervisor
