// Where copies of CUPTI are. A process can hold several, but the driver serves only one, and CUPTI
// 13.0 and 13.2 never let go of it. So the best copy is the one that the program itself would use.
#pragma once

#include <string>
#include <vector>

namespace xfertrace::cupti {

// The copies that the program has loaded.
std::vector<std::string> loaded_cupti_paths();

// The paths of the installed copies that can work with this driver, best first.
std::vector<std::string> installed_cupti_paths(int driver_version);

// The file that dlopen would find for a path or a bare name. Without one, the argument.
std::string located(const std::string& name);

// What a user can install to get one.
std::string package_for(int driver_version);

}  // namespace xfertrace::cupti
