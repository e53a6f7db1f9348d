#include "dwarf/holders.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "dwarf/dies.h"

namespace xfertrace {
namespace {

using Place = pb::Sighting::Place;
using Expression = std::span<const Dwarf_Op>;

constexpr int kDeepestNesting = 64;

Expression expression_at(Dwarf_Die die, unsigned name, uint64_t address) {
  Dwarf_Attribute attribute;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_attr(&die, name, &attribute) == nullptr ||
      dwarf_getlocation_addr(&attribute, address, &operations, &count, 1) != 1) {
    return {};
  }
  return {operations, count};
}

// Compares DWARF locations with the place where a pointer was found. Positions in the stack frame
// are relative to its canonical frame address (CFA).
class Frame {
 public:
  Frame(const SightedPlace& sighted, Dwarf_Die function) : sighted_(sighted) {
    const Expression base = expression_at(function, DW_AT_frame_base, sighted.call_address);
    if (base.size() != 1) return;
    base_ = base[0].atom == DW_OP_call_frame_cfa ? 0 : position_of(base[0].atom - DW_OP_reg0);
  }

  // Returns the offset of the sighted place within the variable at `location`. An optimiser may
  // have split a struct into pieces that are in different places.
  [[nodiscard]] std::optional<uint64_t> offset_in(Expression location) const {
    uint64_t start = 0;
    size_t first = 0;
    for (size_t i = 0; i < location.size(); ++i) {
      if (location[i].atom != DW_OP_piece) continue;
      const std::optional<uint64_t> offset = offset_in_piece(location.subspan(first, i - first));
      if (offset && *offset < location[i].number) return start + *offset;
      start += location[i].number;
      first = i + 1;
    }
    return first == 0 ? offset_in_piece(location) : std::nullopt;
  }

  // Whether the place holds the variable's address, as that of a Fortran dummy argument does.
  [[nodiscard]] bool points_to(Expression location) const {
    if (location.empty()) return false;
    if (sighted_.place == Place::REGISTER) {
      return location.size() == 1 && location[0].atom == DW_OP_breg0 + sighted_.offset &&
             location[0].number == 0;
    }
    return location.size() == 2 && location[1].atom == DW_OP_deref &&
           offset_in_piece(location.first(1)) == 0;
  }

 private:
  [[nodiscard]] std::optional<int64_t> position_of(unsigned number) const {
    const uint64_t depth = number < sighted_.depths.size() ? sighted_.depths[number] : 0;
    return depth != 0 ? std::optional(-static_cast<int64_t>(depth)) : std::nullopt;
  }

  [[nodiscard]] std::optional<uint64_t> offset_in_piece(Expression piece) const {
    // GCC gathers the variables that a contained procedure uses in one record.
    if (piece.size() == 2 && piece[1].atom == DW_OP_plus_uconst && sighted_.place == Place::FRAME) {
      const std::optional<uint64_t> in_record = offset_in_piece(piece.first(1));
      return in_record ? std::optional(*in_record - piece[1].number) : std::nullopt;
    }
    if (piece.size() != 1) return std::nullopt;
    const Dwarf_Op& operation = piece[0];
    if (sighted_.place == Place::REGISTER) {
      return operation.atom == DW_OP_reg0 + sighted_.offset ? std::optional(0) : std::nullopt;
    }
    const std::optional<int64_t> base =
        operation.atom == DW_OP_fbreg ? base_ : position_of(operation.atom - DW_OP_breg0);
    if (!base) return std::nullopt;
    return static_cast<uint64_t>(sighted_.offset - *base) - operation.number;
  }

  const SightedPlace& sighted_;
  std::optional<int64_t> base_;
};

bool is_searched(const Dwarf_Op& operation) {
  // The recorder reads this much at each end of a frame.
  constexpr int64_t kSearchedBytes = 8 << 10;
  const auto is_saved = [](int number) { return number == 3 || number == 6 || number >= 12; };
  if (operation.atom >= DW_OP_reg0 && operation.atom <= DW_OP_reg15) {
    return is_saved(operation.atom - DW_OP_reg0);
  }
  const bool is_slot = operation.atom == DW_OP_fbreg || operation.atom == DW_OP_breg6 ||
                       operation.atom == DW_OP_breg7;
  return is_slot && std::abs(static_cast<int64_t>(operation.number)) < kSearchedBytes;
}

}  // namespace

std::vector<Holder> Holders::at(const SightedPlace& sighted) {
  return sighted.place == Place::STATIC ? in_statics(sighted) : in_frame(sighted);
}

Holder Holders::holder_of(Dwarf_Die variable, std::optional<uint64_t> offset, int level) {
  Holder holder{.name = name_of(variable),
                .type = types_.of(variable),
                .offset = offset,
                .is_parameter = tag_of(variable) == DW_TAG_formal_parameter,
                .level = level,
                .file = file_of(variable)};
  dwarf_decl_line(&variable, &holder.line);
  return holder;
}

const std::vector<Holders::Local>& Holders::locals_at(uint64_t call_address) {
  if (std::exchange(locals_address_, call_address) == call_address) return locals_;
  locals_.clear();
  const std::vector<Dwarf_Die> scopes = code_.scopes_at(call_address);
  int level = 0;
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    for (const Dwarf_Die variable : variables_in(*scope)) {
      const Expression location = expression_at(variable, DW_AT_location, call_address);
      if (!location.empty()) locals_.push_back({variable, level, location});
    }
    if (is_function(*scope)) ++level;
  }
  return locals_;
}

bool Holders::is_in_sight(uint64_t call_address, int level, const std::string& name) {
  return std::ranges::any_of(locals_at(call_address), [&](const Local& local) {
    return local.level == level && local.location.size() == 1 && is_searched(local.location[0]) &&
           name_of(local.variable) == name;
  });
}

std::vector<Holder> Holders::in_frame(const SightedPlace& sighted) {
  const std::vector<Dwarf_Die> scopes = code_.scopes_at(sighted.call_address);
  if (scopes.empty()) return {};
  const Frame frame(sighted, scopes.front());
  std::vector<Holder> holders;
  for (const auto& [variable, level, location] : locals_at(sighted.call_address)) {
    if (frame.points_to(location)) {
      holders.push_back(holder_of(variable, std::nullopt, level));
    } else if (const auto offset = frame.offset_in(location)) {
      // An array whose bounds are set at run time has no size, so only its start can match.
      if (*offset < types_.size_of(types_.of(variable)) || *offset == 0) {
        holders.push_back(holder_of(variable, offset, level));
      }
    }
  }
  return holders;
}

void Holders::add_statics(Dwarf_Die parent, const char* function, int depth) {
  for (Dwarf_Die child : children_of(parent)) {
    if (tag_of(child) == DW_TAG_variable) {
      if (const auto address = static_address(child))
        statics_.try_emplace(*address, child, function);
    } else if (depth < kDeepestNesting) {
      const char* inner = is_function(child) ? dwarf_diename(&child) : function;
      add_statics(child, tag_of(child) == DW_TAG_common_block ? nullptr : inner, depth + 1);
    }
  }
}

std::vector<Holder> Holders::in_statics(const SightedPlace& sighted) {
  if (!std::exchange(has_statics_, true)) {
    for (const Dwarf_Die unit : code_.units()) add_statics(unit, nullptr, 0);
  }
  const auto address = static_cast<uint64_t>(sighted.offset);
  auto after = statics_.upper_bound(address);
  std::vector<Holder> holders;
  if (after != statics_.begin()) {
    const auto& [variable, function] = (--after)->second;
    holders.push_back(holder_of(variable, address - after->first, -1));
    if (function != nullptr) holders.back().function = function;
  }
  return holders;
}

}  // namespace xfertrace
