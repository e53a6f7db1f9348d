#include "search.h"

#include <dlfcn.h>
#include <glob.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>
#include <utility>

#include "base/descriptor.h"
#include "linker/dlerror_guard.h"
#include "linker/real_symbols.h"
#include "record/settings.h"

namespace xfertrace::cupti {
namespace {

using Paths = std::vector<std::string>;

// CUPTI works with a driver of its own major version or a later one.
bool takes_cupti_13(int driver_version) { return driver_version >= 13000; }

Paths split_at(char separator, const std::string& list) {
  Paths parts;
  for (size_t at = 0, end = 0; end != std::string::npos; at = end + 1) {
    end = list.find(separator, at);
    if (end != at && at < list.size()) parts.push_back(list.substr(at, end - at));
  }
  return parts;
}

void append_to(Paths& paths, const Paths& more) {
  paths.insert(paths.end(), more.begin(), more.end());
}

// The result includes the trailing slash.
std::string directory_of(std::string_view path) {
  return std::string(path.substr(0, path.rfind('/') + 1));
}

std::string joined(const std::string& directory, const std::string& name) {
  return directory + (directory.ends_with('/') ? "" : "/") + name;
}

Paths site_packages_under(const std::string& prefix) {
  glob_t found{};
  glob((prefix + "/lib/python3*/site-packages").c_str(), 0, nullptr, &found);
  Paths paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

// Where a Python program finds its packages, roughly in the order of sys.path. A framework that it
// has yet to import will load the CUPTI of NVIDIA's wheel from there.
Paths programs_packages() {
  if (real_dlsym()(RTLD_DEFAULT, "Py_GetVersion") == nullptr) return {};
  Paths directories = split_at(':', environment("PYTHONPATH"));
  for (const std::string& library : loaded_libraries()) {
    for (const std::string_view name : {"/site-packages/", "/dist-packages/"}) {
      if (const size_t at = library.rfind(name); at != std::string::npos) {
        directories.push_back(library.substr(0, at + name.size()));
      }
    }
  }
  // Find the virtual environment from the path that Python was started by. /proc/self/exe would not
  // do, as the environment's interpreter is a symbolic link, and that gives the link's target.
  // argv[0] has the link's path after a #! line, and AT_EXECFN has it after a search of PATH.
  const auto* executed = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  for (const char* program : {static_cast<const char*>(program_invocation_name), executed}) {
    std::string folder = directory_of(program != nullptr ? program : "");
    if (folder.empty()) continue;
    if (!folder.starts_with('/')) folder.insert(0, settings().start_directory + "/");
    append_to(directories, site_packages_under(folder + ".."));
  }
  append_to(directories, site_packages_under(environment("HOME") + "/.local"));
  return directories;
}

// Returns the package directories that `xfertrace run` names, and the one in which this library's
// own package is installed.
Paths own_packages() {
  Paths directories = split_at(':', settings().package_directories);
  directories.push_back(directory_of(library_of(reinterpret_cast<const void*>(&own_packages))) +
                        "../..");
  return directories;
}

Paths wheel_directories(const Paths& packages) {
  Paths directories;
  for (const std::string& root : packages) {
    append_to(directories, {root + "/nvidia/cu13/lib", root + "/nvidia/cuda_cupti/lib"});
  }
  return directories;
}

// Returns the directories that dlopen would search: the program's RPATH, LD_LIBRARY_PATH and the
// system's. We search them ourselves, because after a dlopen by name, glibc would give our library
// to anyone who asks for that name.
Paths linker_directories() {
  void* program = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo size{};
  if (dlinfo(program, RTLD_DI_SERINFOSIZE, &size) != 0) return {};
  std::vector<Dl_serinfo> storage(size.dls_size / sizeof size + 1, size);
  if (dlinfo(program, RTLD_DI_SERINFO, storage.data()) != 0) return {};
  Paths directories;
  for (const Dl_serpath& entry : std::span(&storage[0].dls_serpath[0], size.dls_cnt)) {
    directories.emplace_back(entry.dls_name);
  }
  return directories;
}

// Every version of ldconfig's cache holds the libraries' full paths, each ended by a zero byte.
Paths cached_directories() {
  const Descriptor cache("/etc/ld.so.cache", O_RDONLY);
  std::string content;
  std::vector<char> block(size_t{64} << 10U);
  for (ssize_t count = 0; (count = read(cache.number(), block.data(), block.size())) > 0;) {
    content.append(block.data(), count);
  }
  Paths directories;
  for (const std::string& text : split_at('\0', content)) {
    if (text.starts_with('/') && text.find("/libcupti.so") != std::string::npos) {
      directories.push_back(directory_of(text));
    }
  }
  return directories;
}

Paths toolkit_directories() {
  Paths directories;
  for (const std::string& root :
       {environment("CUDA_HOME"), environment("CUDA_PATH"), std::string("/usr/local/cuda")}) {
    if (!root.empty()) append_to(directories, {root + "/lib64", root + "/extras/CUPTI/lib64"});
  }
  return directories;
}

}  // namespace

Paths loaded_cupti_paths() {
  Paths paths = loaded_libraries();
  std::erase_if(paths, [](const std::string& path) {
    return path.find("libcupti", path.rfind('/') + 1) == std::string::npos;
  });
  return paths;
}

Paths installed_cupti_paths(int driver_version) {
  const DlerrorGuard guard;
  Paths directories = wheel_directories(programs_packages());
  for (const Paths& more : {linker_directories(), cached_directories(), toolkit_directories(),
                            wheel_directories(own_packages())}) {
    append_to(directories, more);
  }
  Paths names = {"libcupti.so.12"};
  if (takes_cupti_13(driver_version)) names.insert(names.begin(), "libcupti.so.13");

  Paths paths;
  std::set<std::pair<dev_t, ino_t>> files;
  for (const std::string& directory : directories) {
    for (const std::string& name : names) {
      std::string path = joined(directory, name);
      struct stat status{};
      if (stat(path.c_str(), &status) == 0 && files.emplace(status.st_dev, status.st_ino).second) {
        paths.push_back(std::move(path));
      }
    }
  }
  return paths;
}

std::string located(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  const DlerrorGuard guard;
  for (const std::string& path : loaded_cupti_paths()) {
    if (path.ends_with("/" + name)) return path;
  }
  for (const Paths& directories : {linker_directories(), cached_directories()}) {
    for (const std::string& directory : directories) {
      std::string path = joined(directory, name);
      if (access(path.c_str(), R_OK) == 0) return path;
    }
  }
  return name;
}

std::string package_for(int driver_version) {
  return takes_cupti_13(driver_version) ? "xfertrace[cuda]" : "xfertrace[cuda12]";
}

}  // namespace xfertrace::cupti
