// The C interface to symbols and DWARF, which viewer/xfertrace/native.py mirrors.
#include <memory>

#include "code_index.h"
#include "elf_file.h"
#include "holders.h"

using namespace xfertrace;

struct Binary {
  explicit Binary(const char* path) : file(path) {}

  ElfFile file;
  CodeIndex code{file.dwarf()};
  Holders holders{code};
};

using FrameCallback = void (*)(const char* function, const char* file, int line);
using HolderCallback = void (*)(const char* expression, bool is_parameter);

#pragma GCC visibility push(default)
extern "C" {

// Null if the file is missing or is not ELF.
Binary* xft_binary_open(const char* path) {
  auto binary = std::make_unique<Binary>(path);
  return binary->file.is_open() ? binary.release() : nullptr;
}

void xft_binary_close(Binary* binary) { delete binary; }

const char* xft_binary_build_id(const Binary* binary) { return binary->file.build_id().c_str(); }

// Innermost first. What is unknown is empty or 0.
void xft_binary_frames(Binary* binary, uint64_t address, FrameCallback on_frame) {
  std::vector<SourceFrame> frames = binary->code.frames_at(address);
  if (frames.empty()) frames.emplace_back();
  if (frames.back().function.empty()) frames.back().function = binary->file.function_at(address);
  for (const SourceFrame& frame : frames)
    on_frame(frame.function.c_str(), frame.file.c_str(), frame.line);
}

void xft_binary_holders(Binary* binary, const SightedPlace* sighted, HolderCallback on_holder) {
  for (const Holder& holder : binary->holders.at(*sighted)) {
    on_holder(holder.expression.c_str(), holder.is_parameter);
  }
}

}  // extern "C"
#pragma GCC visibility pop
