#pragma once

namespace xfertrace {

// A library may keep what dlsym gives it in a global of the function's own name, as cuew and clew
// do. The dynamic linker binds that variable to the recorder's export, where a store would fault.
// This binds such variables of the library around `code` back to their own storage.
void unshadow_variables(const void* code);

}  // namespace xfertrace
