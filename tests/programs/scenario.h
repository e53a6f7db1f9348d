#pragma once

#include <cstdio>
#include <map>
#include <string>

// Runs the function that the program's first argument names.
inline int run_scenario(int argc, char** argv, const std::map<std::string, void (*)()>& scenarios) {
  const auto chosen = scenarios.find(argc > 1 ? argv[1] : "");
  if (chosen == scenarios.end()) {
    std::fputs("no such scenario\n", stderr);
    return 2;
  }
  chosen->second();
  return 0;
}

#define SCENARIO(name) {#name, name}
