#include "dwarf/types.h"

#include <utility>

#include "dwarf/dies.h"

namespace xfertrace {
namespace {

constexpr int kDeepestNesting = 16;
constexpr uint64_t kPointerSize = 8;

bool is_record(Dwarf_Die die) {
  const int tag = tag_of(die);
  return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool is_declaration(Dwarf_Die die) { return dwarf_hasattr(&die, DW_AT_declaration) != 0; }

Type::Kind kind_of(Dwarf_Die type) {
  using enum Type::Kind;
  if (dwarf_hasattr(&type, DW_AT_data_location) != 0) return kDescriptor;
  switch (tag_of(type)) {
    case DW_TAG_base_type:
      return number_of(type, DW_AT_encoding) == DW_ATE_unsigned &&
                     number_of(type, DW_AT_byte_size) == kPointerSize
                 ? kUnsigned64
                 : kNumber;
    case DW_TAG_enumeration_type: return kNumber;
    case DW_TAG_pointer_type: return kPointer;
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type: return kReference;
    case DW_TAG_array_type: return kArray;
    default: return is_record(type) ? kRecord : kOther;
  }
}

bool are_declared_alike(Dwarf_Die one, Dwarf_Die other) {
  return number_of(one, DW_AT_decl_line) == number_of(other, DW_AT_decl_line) &&
         number_of(one, DW_AT_byte_size) == number_of(other, DW_AT_byte_size);
}

}  // namespace

bool describes_types(Dwarf_Die unit) {
  Dwarf_Die child;
  for (int end = dwarf_child(&unit, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    if (kind_of(child) != Type::Kind::kOther) return true;
  }
  return false;
}

TypeId Types::of(Dwarf_Die entry) {
  const std::optional<Dwarf_Die> type = type_of(entry);
  if (!type) return 0;
  const auto [known, is_new] = ids_.try_emplace(type->addr, entries_.size() + 1);
  if (is_new) entries_.push_back(*type);
  return known->second;
}

void Types::add_definitions(Dwarf_Die parent, int depth) {
  for (const Dwarf_Die child : children_of(parent)) {
    if (is_record(child) && !is_declaration(child)) {
      const auto [known, is_new] = definitions_.try_emplace(name_of(child), child);
      if (known->second && !are_declared_alike(*known->second, child)) known->second.reset();
    }
    if ((tag_of(child) == DW_TAG_namespace || is_record(child)) && depth < kDeepestNesting) {
      add_definitions(child, depth + 1);
    }
  }
}

// To save space, compilers describe a class only in the unit that has its constructor or its
// virtual table. Other units have just its name.
Dwarf_Die Types::definition_of(Dwarf_Die type) {
  if (!is_record(type) || !is_declaration(type)) return type;
  if (!std::exchange(has_definitions_, true)) {
    for (const Dwarf_Die unit : code_.units()) add_definitions(unit, 0);
  }
  const auto found = definitions_.find(name_of(type));
  return found != definitions_.end() ? found->second.value_or(type) : type;
}

void Types::add_children(Dwarf_Die record, Type& into) {
  const Dwarf_Word usual =
      tag_of(record) == DW_TAG_class_type ? DW_ACCESS_private : DW_ACCESS_public;
  for (const Dwarf_Die child : children_of(record)) {
    const int tag = tag_of(child);
    if (tag == DW_TAG_subprogram) {
      const std::string name = name_of(child);
      into.has_subscript = into.has_subscript || name.starts_with("operator[]");
      into.has_arrow = into.has_arrow || name == "operator->";
    } else if (tag == DW_TAG_template_type_parameter && into.target == 0) {
      into.target = of(child);
    } else if ((tag == DW_TAG_member && !is_declaration(child)) || tag == DW_TAG_inheritance) {
      // A union's members have no offset, and a virtual base's is known only at run time.
      const std::optional<Dwarf_Word> offset = number_of(child, DW_AT_data_member_location);
      if (!offset && tag_of(record) != DW_TAG_union_type) continue;
      const bool is_public =
          number_of(child, DW_AT_accessibility).value_or(usual) == DW_ACCESS_public;
      into.members.push_back({name_of(child), offset.value_or(0), of(child), is_public});
    }
  }
}

uint64_t Types::size_of(TypeId id) {
  if (id == 0) return 0;
  const auto [known, is_new] = sizes_.try_emplace(id);
  if (!is_new) return known->second;
  Dwarf_Die entry = definition_of(entries_.at(id - 1));
  Dwarf_Word size = 0;
  if (kind_of(entry) == Type::Kind::kDescriptor) return known->second = kPointerSize;
  return known->second = dwarf_aggregate_size(&entry, &size) == 0 ? size : 0;
}

Type Types::describe(TypeId id) {
  Dwarf_Die entry = definition_of(entries_.at(id - 1));
  Type type{.kind = kind_of(entry), .name = name_of(entry), .file = file_of(entry)};
  type.size = size_of(id);
  if (type.kind == Type::Kind::kRecord) {
    add_children(entry, type);
  } else if (tag_of(entry) != DW_TAG_enumeration_type) {
    type.target = of(entry);
  }
  return type;
}

}  // namespace xfertrace
