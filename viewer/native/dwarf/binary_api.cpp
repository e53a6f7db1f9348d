// The C interface to symbols and DWARF, which viewer/xfertrace/native.py mirrors.
#include <memory>

#include "dwarf/checksums.h"
#include "dwarf/code_index.h"
#include "dwarf/demangle.h"
#include "dwarf/elf_file.h"
#include "dwarf/holders.h"
#include "dwarf/tail_calls.h"
#include "dwarf/types.h"
#include "dwarf/variables.h"

using namespace xfertrace;

struct Binary {
  explicit Binary(const char* path) : file(path) {}

  ElfFile file;
  CodeIndex code{file.dwarf()};
  Types types{code};
  Holders holders{code, types};
  Variables variables{code, types};
  TailCalls tail_calls{code};
  std::string text;
};

using FrameCallback = void (*)(const char* function, const char* file, int line, int column);
using TailCallback = void (*)(uint64_t address, const char* callee);
using SymbolCallback = void (*)(const char* name);
// An offset of -1 stands for none.
using HolderCallback = void (*)(const char* name, TypeId type, int64_t offset, bool is_parameter,
                                int level, const char* file, int line, const char* function);
using TypeCallback = void (*)(Type::Kind kind, const char* name, const char* file, uint64_t size,
                              TypeId target, bool has_subscript, bool has_arrow);
using MemberCallback = void (*)(const char* name, uint64_t offset, TypeId type, bool is_public);
using ListCallback = void (*)(size_t list);
using DeclarationCallback = void (*)(Declaration::Kind kind, const char* name, const char* file,
                                     int line, TypeId type, bool is_constant, bool is_static);

#pragma GCC visibility push(default)
extern "C" {

// Null if the file is missing or is not ELF.
Binary* xft_binary_open(const char* path) {
  auto binary = std::make_unique<Binary>(path);
  return binary->file.is_open() ? binary.release() : nullptr;
}

void xft_binary_close(Binary* binary) { delete binary; }

const char* xft_binary_build_id(const Binary* binary) { return binary->file.build_id().c_str(); }

bool xft_binary_has_dwarf(const Binary* binary) { return !binary->code.units().empty(); }

const char* xft_binary_debug_link(const Binary* binary) { return binary->file.debug_link(); }

// The strings that the next three functions return are valid until the next call.
const char* xft_binary_symbol(Binary* binary, uint64_t address) {
  binary->text = binary->file.symbol_at(address);
  return binary->text.c_str();
}

// The MD5 of `file`, as recorded by the compilation unit that covers `address`.
const char* xft_binary_checksum(Binary* binary, uint64_t address, const char* file) {
  const Dwarf_Die* unit = binary->code.unit_at(address);
  binary->text = unit != nullptr ? checksum_of(*unit, file) : "";
  return binary->text.c_str();
}

const char* xft_demangle(const char* symbol) {
  thread_local std::string text;
  text = demangled(symbol);
  return text.c_str();
}

void xft_binary_declaration_lists(Binary* binary, uint64_t address, int level,
                                  ListCallback on_list) {
  for (const size_t list : binary->variables.lists_at(address, level)) on_list(list);
}

void xft_binary_declarations_in(const Binary* binary, size_t list,
                                DeclarationCallback on_declaration) {
  for (const Declaration& found : binary->variables.list(list)) {
    on_declaration(found.kind, found.name.c_str(), found.file.c_str(), found.line, found.type,
                   found.is_constant, found.is_static);
  }
}

// `program` has the code, and `described` the DWARF. They differ with a separate debug file.
void xft_binary_tail_calls(const Binary* program, Binary* described, uint64_t return_address,
                           TailCallback on_call) {
  for (const TailCall& call : described->tail_calls.behind(program->file, return_address)) {
    on_call(call.address, call.callee.c_str());
  }
}

// Reports the frames at `address`, innermost first. An unknown name is empty, and an unknown line
// 0.
void xft_binary_frames(Binary* binary, uint64_t address, FrameCallback on_frame) {
  std::vector<SourceFrame> frames = binary->code.frames_at(address);
  if (frames.empty()) frames.emplace_back();
  if (frames.back().function.empty()) frames.back().function = binary->file.symbol_at(address);
  for (const SourceFrame& frame : frames)
    on_frame(frame.function.c_str(), frame.file.c_str(), frame.line, frame.column);
}

void xft_binary_holders(Binary* binary, const SightedPlace* sighted, HolderCallback on_holder) {
  for (const Holder& holder : binary->holders.at(*sighted)) {
    const int64_t offset = holder.offset ? static_cast<int64_t>(*holder.offset) : -1;
    on_holder(holder.name.c_str(), holder.type, offset, holder.is_parameter, holder.level,
              holder.file.c_str(), holder.line, holder.function.c_str());
  }
}

bool xft_binary_is_in_sight(Binary* binary, uint64_t call_address, int level, const char* name) {
  return binary->holders.is_in_sight(call_address, level, name);
}

void xft_binary_type(Binary* binary, TypeId id, TypeCallback on_type, MemberCallback on_member) {
  const Type type = binary->types.describe(id);
  on_type(type.kind, type.name.c_str(), type.file.c_str(), type.size, type.target,
          type.has_subscript, type.has_arrow);
  for (const Type::Member& member : type.members) {
    on_member(member.name.c_str(), member.offset, member.type, member.is_public);
  }
}

bool xft_binary_is_folded(Binary* binary, uint64_t address) {
  return binary->code.is_folded(address);
}

void xft_binary_symbols(Binary* binary, uint64_t address, SymbolCallback on_symbol) {
  for (const std::string& name : binary->file.symbols_at(address)) on_symbol(name.c_str());
}

uint64_t xft_binary_address_of(Binary* binary, const char* symbol) {
  return binary->file.address_of(symbol);
}

// Whether the unit that covers `address` describes any type. One built with -g1 does not, nor does
// one whose split DWARF is missing.
bool xft_binary_has_types(const Binary* binary, uint64_t address) {
  const Dwarf_Die* unit = binary->code.unit_at(address);
  return unit != nullptr && describes_types(*unit);
}

}  // extern "C"
#pragma GCC visibility pop
