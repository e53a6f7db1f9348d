// Finds CUPTI libraries. A process can load several, but the driver serves only one, and CUPTI 13.0
// and 13.2 never detach from it. So the best choice is the library that the program itself would
// use.
#pragma once

#include <string>
#include <vector>

namespace xfertrace::cupti {

// The CUPTI libraries that the program has already loaded.
std::vector<std::string> loaded_cupti_paths();

// The installed CUPTI libraries that can work with this driver, best first.
std::vector<std::string> installed_cupti_paths(int driver_version);

// Returns the file that dlopen would find for a path or a bare name, or `name` if there is none.
std::string located(const std::string& name);

// Returns the pip package that provides a CUPTI for this driver.
std::string package_for(int driver_version);

}  // namespace xfertrace::cupti
