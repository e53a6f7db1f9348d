#include "dwarf/tail_calls.h"

#include <cstring>

#include "dwarf/dies.h"

namespace xfertrace {
namespace {

constexpr int kDeepestNesting = 64;

// Decodes the direct x86-64 call or jump that ends at `end`, and returns its target. The DWARF
// cannot be used, since it names a callee in another unit without giving its address.
std::optional<uint64_t> target_of(const ElfFile& file, uint64_t end) {
  constexpr char kCall = '\xE8';
  constexpr char kJump = '\xE9';
  constexpr char kShortJump = '\xEB';
  const std::string_view bytes = file.code_at(end - 5, 5);
  if (bytes.empty()) return std::nullopt;
  if (bytes[0] == kCall || bytes[0] == kJump) {
    int32_t distance = 0;
    std::memcpy(&distance, &bytes[1], sizeof distance);
    return end + distance;
  }
  return bytes[3] == kShortJump ? std::optional(end + static_cast<int8_t>(bytes[4])) : std::nullopt;
}

std::optional<uint64_t> address_of(Dwarf_Die site) {
  Dwarf_Attribute attribute;
  Dwarf_Addr address = 0;
  for (const unsigned name : {DW_AT_call_return_pc, DW_AT_low_pc, DW_AT_call_pc}) {
    if (dwarf_formaddr(dwarf_attr(&site, name, &attribute), &address) != 0) continue;
    return name == DW_AT_call_pc ? address + 1 : address;
  }
  return std::nullopt;
}

std::string callee_of(Dwarf_Die site) {
  Dwarf_Attribute attribute;
  Dwarf_Die origin;
  const bool has_origin =
      dwarf_formref_die(dwarf_attr(&site, DW_AT_call_origin, &attribute), &origin) != nullptr;
  return name_of(has_origin ? origin : site);
}

void collect(Dwarf_Die scope, int depth, std::vector<TailCall>& into) {
  for (Dwarf_Die child : children_of(scope)) {
    if (dwarf_hasattr(&child, DW_AT_call_tail_call) != 0 ||
        dwarf_hasattr(&child, DW_AT_GNU_tail_call) != 0) {
      if (const auto address = address_of(child)) into.push_back({*address, callee_of(child)});
    } else if (tag_of(child) != DW_TAG_subprogram && depth < kDeepestNesting) {
      collect(child, depth + 1, into);
    }
  }
}

}  // namespace

std::span<const TailCall> TailCalls::behind(const ElfFile& file, uint64_t return_address) {
  const std::optional<uint64_t> target = target_of(file, return_address);
  if (!target) return {};
  const auto [calls, is_new] = by_function_.try_emplace(*target);
  if (!is_new) return calls->second;
  // The decoded bytes may really be the end of some other instruction. To rule that out, the target
  // must be the start of a function.
  const std::vector<Dwarf_Die> scopes = code_.scopes_at(*target);
  const std::vector<Dwarf_Die> before = code_.scopes_at(*target - 1);
  if (!scopes.empty() && (before.empty() || before.front().addr != scopes.front().addr)) {
    collect(scopes.front(), 0, calls->second);
  }
  return calls->second;
}

}  // namespace xfertrace
