// Which variables lived at a place where the recorder found a pointer, or a way to one.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dwarf/code_index.h"
#include "dwarf/types.h"
#include "trace_fields.h"

namespace xfertrace {

// A `Sighting` with its frame. viewer/xfertrace/native.py mirrors this.
struct SightedPlace {
  pb::Sighting::Place place;
  int64_t offset;
  uint64_t call_address;
  // The depth of each `FrameAnchor` of the frame, indexed by DWARF register number. It is 0 for a
  // register that is not an anchor.
  std::array<uint64_t, 32> depths;
};

struct Holder {
  std::string name;
  TypeId type = 0;
  // Where the place is in the variable. It has none if the place holds the variable's address, as
  // for a Fortran dummy argument.
  std::optional<uint64_t> offset;
  bool is_parameter = false;
  // The index in frames_at() of the frame that declares it, or -1 for a static variable.
  int level = -1;
  std::string file;
  int line = 0;
  // The function in which a static variable is declared, if it is in one.
  std::string function;
};

class Holders {
 public:
  Holders(CodeIndex& code, Types& types) : code_(code), types_(types) {}

  std::vector<Holder> at(const SightedPlace& sighted);

  // Whether a local of frames_at(call_address)[level] was in a place that the recorder searches.
  bool is_in_sight(uint64_t call_address, int level, const std::string& name);

 private:
  struct Local {
    Dwarf_Die variable;
    int level;
    std::span<const Dwarf_Op> location;
  };

  Holder holder_of(Dwarf_Die variable, std::optional<uint64_t> offset, int level);
  const std::vector<Local>& locals_at(uint64_t call_address);
  std::vector<Holder> in_frame(const SightedPlace& sighted);
  std::vector<Holder> in_statics(const SightedPlace& sighted);
  void add_statics(Dwarf_Die parent, const char* function, int depth);

  CodeIndex& code_;
  Types& types_;
  // Those of the last address that was asked for, as a search has many places in one frame.
  uint64_t locals_address_ = 0;
  std::vector<Local> locals_;
  bool has_statics_ = false;
  std::map<uint64_t, std::pair<Dwarf_Die, const char*>> statics_;
};

}  // namespace xfertrace
