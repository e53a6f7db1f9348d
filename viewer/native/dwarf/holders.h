// Which variables lived at a place where the recorder found a pointer.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dwarf/code_index.h"
#include "trace_fields.h"

namespace xfertrace {

// A `Sighting` with its frame. viewer/xfertrace/native.py mirrors this.
struct SightedPlace {
  pb::Sighting::Place place;
  bool is_address;
  int64_t offset;
  uint64_t call_address;
  // The depth of each `FrameAnchor` of the frame, indexed by DWARF register number. It is 0 for a
  // register that is not an anchor.
  std::array<uint64_t, 32> depths;
  const uint64_t* hops;
  uint64_t hop_count;
};

struct Holder {
  std::string expression;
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
  explicit Holders(CodeIndex& code) : code_(code) {}

  std::vector<Holder> at(const SightedPlace& sighted);

 private:
  std::vector<Holder> in_frame(const SightedPlace& sighted);
  std::vector<Holder> in_statics(const SightedPlace& sighted);
  void add_statics(Dwarf_Die parent, const char* function, int depth);

  CodeIndex& code_;
  bool has_statics_ = false;
  std::map<uint64_t, std::pair<Dwarf_Die, const char*>> statics_;
};

}  // namespace xfertrace
