#pragma once

namespace xfertrace {

// Some libraries, such as cuew and clew, store the result of dlsym in a global variable that has
// the function's own name. The dynamic linker binds that name to the recorder's export, so the
// store would write to our code and fault. This function binds such variables, in the library that
// contains `code`, back to the library's own storage.
void unshadow_variables(const void* code);

}  // namespace xfertrace
