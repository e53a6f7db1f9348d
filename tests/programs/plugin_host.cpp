// plugin_host probe: prints what dlsym makes of the GPU functions, with no GPU library loaded.
// plugin_host local|deep LIBRARY FUNCTION...: loads, calls and unloads each plugin in turn.
#include <dlfcn.h>

#include <string>

#include "expect.h"

int main(int argc, char** argv) {
  const std::string mode = argv[1];
  if (mode == "probe") {
    for (void* handle : {RTLD_DEFAULT, RTLD_NEXT, dlopen(nullptr, RTLD_NOW)}) {
      for (const char* name :
           {"clGetPlatformIDs", "cuInit", "cuptiSubscribe", "close", "nothing"}) {
        const bool is_found = dlsym(handle, name) != nullptr;
        std::printf("%s %s %s\n", name, is_found ? "found" : "missing",
                    dlerror() != nullptr ? "error" : "");
      }
    }
  }
  for (int i = 2; i + 1 < argc; i += 2) {
    void* plugin = dlopen(argv[i], RTLD_NOW | (mode == "deep" ? RTLD_DEEPBIND : RTLD_LOCAL));
    REQUIRE(plugin != nullptr);
    reinterpret_cast<void (*)()>(dlsym(plugin, argv[i + 1]))();
    CHECK(dlclose(plugin));
  }
}
