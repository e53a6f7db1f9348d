// The program's types, as far as it takes to follow a pointer through members and elements.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "dwarf/code_index.h"

namespace xfertrace {

// Types are numbered from 1 as they are met. 0 stands for `void`, and for a type that is not known.
using TypeId = uint64_t;

struct Type {
  // viewer/xfertrace/native.py has the same numbers. A descriptor is how Fortran stores an
  // allocatable, pointer or assumed-shape array. Its first word is the address of the data.
  enum class Kind : int32_t {
    kOther,
    kNumber,
    kUnsigned64,
    kPointer,
    kReference,
    kArray,
    kDescriptor,
    kRecord
  };
  struct Member {
    // Empty for a base class or an anonymous union.
    std::string name;
    uint64_t offset;
    TypeId type;
    bool is_public;
  };

  Kind kind = Kind::kOther;
  std::string name, file;
  uint64_t size = 0;
  // What it points to, its element, or a template's first type argument.
  TypeId target = 0;
  std::vector<Member> members;
  // It declares `operator[]`, or `operator->`.
  bool has_subscript = false, has_arrow = false;
};

bool describes_types(Dwarf_Die unit);

class Types {
 public:
  explicit Types(const CodeIndex& code) : code_(code) {}

  // The type of a variable or a member.
  TypeId of(Dwarf_Die entry);

  Type describe(TypeId id);

  // 0 if it is not known.
  uint64_t size_of(TypeId id);

 private:
  Dwarf_Die definition_of(Dwarf_Die type);
  void add_definitions(Dwarf_Die parent, int depth);
  void add_children(Dwarf_Die record, Type& into);

  const CodeIndex& code_;
  std::vector<Dwarf_Die> entries_;
  std::unordered_map<TypeId, uint64_t> sizes_;
  std::unordered_map<const void*, TypeId> ids_;
  bool has_definitions_ = false;
  // By name. It is empty if different classes have that name.
  std::map<std::string, std::optional<Dwarf_Die>> definitions_;
};

}  // namespace xfertrace
