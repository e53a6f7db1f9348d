#include "dwarf/code_index.h"

#include <algorithm>
#include <set>
#include <utility>

#include "dwarf/dies.h"

namespace xfertrace {
namespace {

constexpr int kDeepestNesting = 64;

SourceFrame call_site_of(Dwarf_Die inlined, Dwarf_Die unit) {
  Dwarf_Files* files = nullptr;
  const std::optional<Dwarf_Word> file = number_of(inlined, DW_AT_call_file);
  if (!file || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
  return {{},
          absolute(dwarf_filesrc(files, *file, nullptr, nullptr), unit),
          static_cast<int>(number_of(inlined, DW_AT_call_line).value_or(0)),
          static_cast<int>(number_of(inlined, DW_AT_call_column).value_or(0))};
}

// nvcc gives the host's compiler a rewritten source, which keeps the lines but not the columns.
bool has_true_columns(Dwarf_Die unit) {
  const std::string name = name_of(unit);
  return !name.ends_with(".cu") && name.find(".cudafe") == std::string::npos;
}

std::vector<std::pair<uint64_t, uint64_t>> ranges_of(Dwarf_Die die) {
  std::vector<std::pair<uint64_t, uint64_t>> ranges;
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
    // The linker leaves the code that it discarded at address 0.
    if (start != 0 && end > start) ranges.emplace_back(start, end);
  }
  return ranges;
}

}  // namespace

CodeIndex::CodeIndex(Dwarf* dwarf) {
  Dwarf_CU* unit = nullptr;
  uint8_t kind = 0;
  Dwarf_Die die;
  Dwarf_Die split;
  while (dwarf != nullptr &&
         dwarf_get_units(dwarf, unit, &unit, nullptr, &kind, &die, &split) == 0) {
    // With -gsplit-dwarf, the binary has only the unit's addresses and lines.
    const bool is_split = kind == DW_UT_skeleton && split.addr != nullptr;
    units_.push_back(is_split ? split : die);
    add_spans(die, units_.back(), unit_spans_);
  }
}

void CodeIndex::add_spans(Dwarf_Die with_ranges, Dwarf_Die die, Spans& spans) {
  for (const auto& [start, end] : ranges_of(with_ranges)) {
    const auto [span, is_new] = spans.try_emplace(start, Span{end, die});
    if (!is_new) span->second.others.push_back(die);
  }
}

// Adds those parts of a span that no other span covers yet.
void CodeIndex::fill_gaps(Spans& spans, uint64_t start, Span span) {
  auto next = spans.upper_bound(start);
  if (next != spans.begin()) start = std::max(start, std::prev(next)->second.end);
  for (; start < span.end && next != spans.end(); start = (next++)->second.end) {
    if (start < next->first) spans.emplace(start, Span{std::min(span.end, next->first), span.die});
  }
  if (start < span.end) spans.emplace(start, span);
}

// Indexes the blocks and inlined calls directly within `scope`, since there can be thousands, with
// a copy in each. Where two of them overlap, the first one gets the addresses.
const CodeIndex::Spans& CodeIndex::inner_scopes_of(Dwarf_Die scope) {
  const auto [entry, is_new] = inner_scopes_.try_emplace(scope.addr);
  if (!is_new) return entry->second;
  for (const Dwarf_Die child : children_of(scope)) {
    if (tag_of(child) == DW_TAG_subprogram) continue;
    for (const auto& [start, end] : ranges_of(child)) fill_gaps(entry->second, start, {end, child});
  }
  return entry->second;
}

// A function can stand in a namespace, a Fortran module, a class or another function.
void CodeIndex::add_functions(Dwarf_Die parent, Spans& spans, int depth) {
  for (const Dwarf_Die child : children_of(parent)) {
    if (tag_of(child) == DW_TAG_subprogram) add_spans(child, child, spans);
    if (depth < kDeepestNesting) add_functions(child, spans, depth + 1);
  }
}

const CodeIndex::Span* CodeIndex::span_at(const Spans& spans, uint64_t address) {
  const auto after = spans.upper_bound(address);
  if (after == spans.begin()) return nullptr;
  const Span& span = std::prev(after)->second;
  return address < span.end ? &span : nullptr;
}

const Dwarf_Die* CodeIndex::find(const Spans& spans, uint64_t address) {
  const Span* span = span_at(spans, address);
  return span != nullptr ? &span->die : nullptr;
}

const CodeIndex::Spans& CodeIndex::functions_of(Dwarf_Die unit) {
  const auto [functions, is_new] = functions_by_unit_.try_emplace(unit.addr);
  if (is_new) add_functions(unit, functions->second, 0);
  return functions->second;
}

bool CodeIndex::is_folded(uint64_t address) {
  const auto entries_of = [](const Span* span) {
    if (span == nullptr) return std::vector<Dwarf_Die>();
    std::vector<Dwarf_Die> all = {span->die};
    all.insert(all.end(), span->others.begin(), span->others.end());
    return all;
  };
  // An inline function is described by each unit that uses it, and reading them all would be slow.
  constexpr size_t kMostUnits = 4;
  std::vector<Dwarf_Die> units = entries_of(span_at(unit_spans_, address));
  units.resize(std::min(units.size(), kMostUnits));
  std::set<std::optional<Dwarf_Word>> lines;
  for (const Dwarf_Die unit : units) {
    for (const Dwarf_Die function : entries_of(span_at(functions_of(unit), address))) {
      lines.insert(number_of(function, DW_AT_decl_line));
    }
  }
  return lines.size() > 1;
}

std::vector<Dwarf_Die> CodeIndex::scopes_at(uint64_t address) {
  const Dwarf_Die* unit = find(unit_spans_, address);
  if (unit == nullptr) return {};
  const Dwarf_Die* function = find(functions_of(*unit), address);
  if (function == nullptr) return {};

  std::vector<Dwarf_Die> scopes = {*function};
  while (const Dwarf_Die* inner = find(inner_scopes_of(scopes.back()), address)) {
    scopes.push_back(*inner);
  }
  return scopes;
}

std::vector<SourceFrame> CodeIndex::frames_at(uint64_t address) {
  const Dwarf_Die* found = find(unit_spans_, address);
  if (found == nullptr) return {};
  Dwarf_Die unit = *found;
  SourceFrame frame;
  if (Dwarf_Line* line = dwarf_getsrc_die(&unit, address)) {
    frame.file = absolute(dwarf_linesrc(line, nullptr, nullptr), unit);
    dwarf_lineno(line, &frame.line);
    dwarf_linecol(line, &frame.column);
  }
  const std::vector<Dwarf_Die> scopes = scopes_at(address);
  if (scopes.empty()) return {frame};

  std::vector<SourceFrame> frames;
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (!is_function(*scope)) continue;
    frame.function = name_of(*scope);
    if (!has_true_columns(unit)) frame.column = 0;
    frames.push_back(frame);
    frame = call_site_of(*scope, unit);
  }
  return frames;
}

}  // namespace xfertrace
