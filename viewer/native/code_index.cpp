#include "code_index.h"

#include <algorithm>

#include "dies.h"

namespace xfertrace {
namespace {

constexpr int kDeepestNesting = 64;

SourceFrame call_site_of(Dwarf_Die inlined, Dwarf_Die unit) {
  Dwarf_Files* files = nullptr;
  const std::optional<Dwarf_Word> file = number_of(inlined, DW_AT_call_file);
  if (!file || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
  return {{},
          absolute(dwarf_filesrc(files, *file, nullptr, nullptr), unit),
          static_cast<int>(number_of(inlined, DW_AT_call_line).value_or(0))};
}

}  // namespace

CodeIndex::CodeIndex(Dwarf* dwarf) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf != nullptr &&
         dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    units_.push_back(die);
    add_spans(die, unit_spans_);
  }
}

void CodeIndex::add_spans(Dwarf_Die die, Spans& spans) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
    // The linker leaves the code that it discarded at address 0.
    if (start != 0 && end > start) spans.try_emplace(start, Span{end, die});
  }
}

// A function can stand in a namespace, a Fortran module, a class or another function.
void CodeIndex::add_functions(Dwarf_Die parent, Spans& spans, int depth) {
  for (const Dwarf_Die child : children_of(parent)) {
    if (tag_of(child) == DW_TAG_subprogram) add_spans(child, spans);
    if (depth < kDeepestNesting) add_functions(child, spans, depth + 1);
  }
}

const Dwarf_Die* CodeIndex::find(const Spans& spans, uint64_t address) {
  const auto after = spans.upper_bound(address);
  if (after == spans.begin()) return nullptr;
  const Span& span = std::prev(after)->second;
  return address < span.end ? &span.die : nullptr;
}

std::vector<Dwarf_Die> CodeIndex::scopes_at(uint64_t address) {
  const Dwarf_Die* unit = find(unit_spans_, address);
  if (unit == nullptr) return {};
  const auto [functions, is_new] = functions_by_unit_.try_emplace(unit->addr);
  if (is_new) add_functions(*unit, functions->second, 0);
  const Dwarf_Die* function = find(functions->second, address);
  if (function == nullptr) return {};

  std::vector<Dwarf_Die> scopes = {*function};
  while (true) {
    std::vector<Dwarf_Die> children = children_of(scopes.back());
    const auto inner = std::find_if(children.begin(), children.end(), [address](Dwarf_Die& child) {
      return tag_of(child) != DW_TAG_subprogram && dwarf_haspc(&child, address) == 1;
    });
    if (inner == children.end()) return scopes;
    scopes.push_back(*inner);
  }
}

std::vector<SourceFrame> CodeIndex::frames_at(uint64_t address) {
  const Dwarf_Die* found = find(unit_spans_, address);
  if (found == nullptr) return {};
  Dwarf_Die unit = *found;
  SourceFrame frame;
  if (Dwarf_Line* line = dwarf_getsrc_die(&unit, address)) {
    frame.file = absolute(dwarf_linesrc(line, nullptr, nullptr), unit);
    dwarf_lineno(line, &frame.line);
  }
  const std::vector<Dwarf_Die> scopes = scopes_at(address);
  if (scopes.empty()) return {frame};

  std::vector<SourceFrame> frames;
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (!is_function(*scope)) continue;
    frame.function = name_of(*scope);
    frames.push_back(frame);
    frame = call_site_of(*scope, unit);
  }
  return frames;
}

}  // namespace xfertrace
