#include "origin/modules.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <tuple>

#include "linker/fork_guard.h"
#include "record/live_names.h"

namespace xfertrace {
namespace {

using ProgramHeader = ElfW(Phdr);

struct ScannedModule {
  Module module;
  std::string name;
  std::string build_id;
};

struct Scan {
  uint64_t changes = 0;
  uint64_t unloads = 0;
  std::vector<ScannedModule> modules;
};

struct Registry {
  using Key = std::tuple<uintptr_t, std::string, std::string>;  // bias, name, build id

  std::mutex mutex;
  std::map<Key, uint32_t> ids;
  std::shared_ptr<const ModuleList> list;
  std::atomic<uint64_t> changes{0};
};

std::string build_id_in(uintptr_t bias, const ProgramHeader& notes) {
  const size_t alignment = std::max<size_t>(notes.p_align, 4);
  const auto aligned = [alignment](size_t at) { return (at + alignment - 1) & ~(alignment - 1); };
  const auto* start = reinterpret_cast<const char*>(bias + notes.p_vaddr);
  for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= notes.p_memsz;) {
    ElfW(Nhdr) note{};
    std::memcpy(&note, start + at, sizeof note);
    const size_t name = at + sizeof note;
    const size_t content = aligned(name + note.n_namesz);
    if (content + note.n_descsz > notes.p_memsz) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
        std::memcmp(start + name, "GNU", 4) == 0) {
      return {start + content, note.n_descsz};
    }
    at = aligned(content + note.n_descsz);
  }
  return {};
}

ScannedModule describe(const dl_phdr_info& info, bool is_first) {
  ScannedModule scanned{{}, info.dlpi_name, {}};
  Module& module = scanned.module;
  module.bias = info.dlpi_addr;
  module.is_program = is_first;
  module.range.start = UINTPTR_MAX;
  uintptr_t constants_end = 0;
  for (const ProgramHeader& header : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
    const uintptr_t start = module.bias + header.p_vaddr;
    const uintptr_t end = start + header.p_memsz;
    if (header.p_type == PT_NOTE && scanned.build_id.empty()) {
      scanned.build_id = build_id_in(module.bias, header);
    }
    if (header.p_type == PT_GNU_RELRO) constants_end = end;
    if (header.p_type != PT_LOAD) continue;
    module.range = {std::min(module.range.start, start), std::max(module.range.end, end)};
    if ((header.p_flags & PF_W) != 0) {
      module.variables = {module.variables.end == 0 ? start : module.variables.start, end};
    }
  }
  module.variables.start = std::max(module.variables.start, constants_end);
  return scanned;
}

// Lists the loaded modules. The list stays empty if glibc's count of loads and unloads still equals
// `known_changes`.
Scan scan_modules(uint64_t known_changes) {
  Scan scan;
  for_each_module([&](const dl_phdr_info& module) {
    scan.changes = module.dlpi_adds + module.dlpi_subs;
    scan.unloads = module.dlpi_subs;
    if (scan.changes == known_changes) return true;
    scan.modules.push_back(describe(module, scan.modules.empty()));
    return false;
  });
  return scan;
}

std::string path_of(const ScannedModule& scanned) {
  const char* name = scanned.name.c_str();
  if (scanned.module.is_program) {
    // If the program was started as `ld.so ./app`, /proc/self/exe is ld.so. AT_BASE is 0 in that
    // case, because the kernel loaded no interpreter.
    name = getauxval(AT_BASE) != 0 ? "/proc/self/exe" : program_invocation_name;
  }
  std::array<char, PATH_MAX> path{};
  return realpath(name, path.data()) != nullptr ? path.data() : scanned.name;
}

uint32_t define(const ScannedModule& scanned) {
  const Module& module = scanned.module;
  event::Module record{.id = static_cast<uint32_t>(next_id<event::Module>()),
                       .path = path_of(scanned),
                       .build_id = scanned.build_id,
                       .bias = module.bias,
                       .start = module.range.start,
                       .end = module.range.end,
                       .time = now(),
                       .is_program = module.is_program};
  struct stat status{};
  if (stat(record.path.c_str(), &status) == 0) {
    record.file_size = static_cast<uint64_t>(status.st_size);
    record.modified = nanoseconds(status.st_mtim);
  }
  emit_definition(record);
  return record.id;
}

void update(Registry& registry, Scan& scan) {
  std::map<Registry::Key, uint32_t> ids;
  std::vector<Module> modules;
  for (ScannedModule& scanned : scan.modules) {
    Registry::Key key{scanned.module.bias, scanned.name, scanned.build_id};
    const auto known = registry.ids.extract(key);
    scanned.module.id = known ? known.mapped() : define(scanned);
    ids.emplace(std::move(key), scanned.module.id);
    modules.push_back(scanned.module);
  }
  for (const auto& [key, id] : registry.ids) emit(event::ModuleUnload{id, now()});
  registry.ids = std::move(ids);
  registry.list = std::make_shared<ModuleList>(std::move(modules), scan.unloads);
  registry.changes = scan.changes;
}

}  // namespace

ModuleList::ModuleList(std::vector<Module> modules, uint64_t unloads)
    : modules_(std::move(modules)), unloads_(unloads) {
  std::sort(modules_.begin(), modules_.end(), [](const Module& one, const Module& other) {
    return one.range.start < other.range.start;
  });
}

const Module* ModuleList::find(uintptr_t address) const {
  const auto after = std::upper_bound(
      modules_.begin(), modules_.end(), address,
      [](uintptr_t wanted, const Module& module) { return wanted < module.range.start; });
  return after != modules_.begin() && after[-1].range.contains(address) ? &after[-1] : nullptr;
}

std::shared_ptr<const ModuleList> loaded_modules() {
  Registry& registry = ProcessLocal<Registry>::get();
  Scan scan = scan_modules(registry.changes);  // takes the linker's lock, so not under ours
  const std::lock_guard lock(registry.mutex);
  if (scan.changes > registry.changes) update(registry, scan);
  return registry.list;
}

}  // namespace xfertrace
