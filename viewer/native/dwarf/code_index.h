#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace xfertrace {

struct SourceFrame {
  std::string function;
  std::string file;
  int line = 0;
  // 0 if unknown.
  int column = 0;
};

// Maps addresses to functions and lines. It builds its own index of the compilation units, because
// libdw's relies on .debug_aranges, which Clang does not write.
class CodeIndex {
 public:
  explicit CodeIndex(Dwarf* dwarf);

  [[nodiscard]] const std::vector<Dwarf_Die>& units() const { return units_; }

  // Null outside all units.
  [[nodiscard]] const Dwarf_Die* unit_at(uint64_t address) const {
    return find(unit_spans_, address);
  }

  // The function, then each inlined call and block that covers `address`, outermost first.
  std::vector<Dwarf_Die> scopes_at(uint64_t address);

  // One frame for each inlined call and one for the function, innermost first.
  std::vector<SourceFrame> frames_at(uint64_t address);

  // Whether functions from different lines of source are described at the address, as they can be
  // once a linker has folded identical code.
  bool is_folded(uint64_t address);

 private:
  struct Span {
    uint64_t end;
    Dwarf_Die die;
    // Those that start at the same address.
    std::vector<Dwarf_Die> others{};
  };
  using Spans = std::map<uint64_t, Span>;

  static void add_spans(Dwarf_Die with_ranges, Dwarf_Die die, Spans& spans);
  static void add_functions(Dwarf_Die parent, Spans& spans, int depth);
  static void fill_gaps(Spans& spans, uint64_t start, Span span);
  static const Span* span_at(const Spans& spans, uint64_t address);
  static const Dwarf_Die* find(const Spans& spans, uint64_t address);
  const Spans& functions_of(Dwarf_Die unit);
  const Spans& inner_scopes_of(Dwarf_Die scope);

  std::vector<Dwarf_Die> units_;
  Spans unit_spans_;
  std::map<const void*, Spans> functions_by_unit_;
  std::map<const void*, Spans> inner_scopes_;
};

}  // namespace xfertrace
