#pragma once

#include "plan.h"

namespace xfertrace::supervisor {

// Runs the traced program and then the report, and returns the program's status from waitpid. If
// nothing is left to do after the program, the supervisor becomes the program instead.
int follow(const Plan& plan, const Inheritance& inheritance);

}  // namespace xfertrace::supervisor
