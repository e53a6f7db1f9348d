#include "linker/shadowed_variables.h"

#include <link.h>

#include <span>

#include "base/processor.h"
#include "linker/dynamic_section.h"
#include "linker/fork_guard.h"
#include "linker/real_symbols.h"

namespace xfertrace {
namespace {

void rebind_variables(const DynamicSection& library) {
  const auto* relocations = library.table<ElfW(Rela)>(DT_RELA);
  const auto* symbols = library.table<ElfW(Sym)>(DT_SYMTAB);
  if (relocations == nullptr || symbols == nullptr) return;
  const std::span all(relocations, library.entry(DT_RELASZ) / sizeof(ElfW(Rela)));
  for (const ElfW(Rela) & relocation : all.subspan(library.entry(DT_RELACOUNT))) {
    if (ELF64_R_TYPE(relocation.r_info) != processor::kGlobalDataRelocation) continue;
    const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
    auto& slot = *reinterpret_cast<uintptr_t*>(library.bias() + relocation.r_offset);
    if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF &&
        is_recorder_code(slot)) {
      library.overwrite(slot, library.bias() + symbol.st_value);
    }
  }
}

}  // namespace

void unshadow_variables(const void* code) {
  for_each_module([code](const dl_phdr_info& module) {
    const DynamicSection library(module);
    const bool holds_code = library.is_of_module_at(code);
    if (holds_code) rebind_variables(library);
    return holds_code;
  });
}

}  // namespace xfertrace
