// The executable and its libraries, so that the trace can give addresses as their files have them.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace xfertrace {

struct AddressRange {
  uintptr_t start = 0;
  uintptr_t end = 0;

  [[nodiscard]] bool contains(uintptr_t address) const { return address >= start && address < end; }
};

struct Module {
  uint32_t id = 0;
  uintptr_t bias = 0;
  AddressRange range;
  AddressRange variables;  // writable once relocated
  bool is_program = false;
};

// The modules at one moment, by address.
class ModuleList {
 public:
  ModuleList(std::vector<Module> modules, uint64_t unloads);

  [[nodiscard]] const Module* find(uintptr_t address) const;
  [[nodiscard]] const std::vector<Module>& all() const { return modules_; }
  // How many modules the process has unloaded. While it stays the same, no address has been reused.
  [[nodiscard]] uint64_t unloads() const { return unloads_; }

 private:
  std::vector<Module> modules_;
  uint64_t unloads_;
};

// Returns the present modules, after recording the loads and unloads since the last call.
std::shared_ptr<const ModuleList> loaded_modules();

}  // namespace xfertrace
