#include "plan.h"

#include <algorithm>
#include <stdexcept>

namespace xfertrace::supervisor {

Plan parse_plan(const Words& words) {
  const auto separator = std::ranges::find(words, "--");
  if (words.end() - separator < 2) throw std::runtime_error("the plan names no program");
  Plan plan{.command = {separator + 1, words.end()}};
  for (auto word = words.begin(); word != separator; ++word) {
    const std::string key = word->substr(0, word->find('='));
    const std::string value = word->substr(word->find('=') + 1);
    if (key == "name") plan.name = value;
    if (key == "set") plan.settings.push_back(value);
    if (key == "report") plan.report.push_back(value);
    if (key == "scratch") plan.scratch.push_back(value);
    if (key == "witness") plan.witness = value;
    if (key == "caller") plan.caller = std::stoi(value);
  }
  return plan;
}

}  // namespace xfertrace::supervisor
