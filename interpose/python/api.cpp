#include "python/api.h"

#include <dlfcn.h>

#include <optional>

#include "linker/dlerror_guard.h"
#include "linker/real_symbols.h"
#include "origin/python_interpreter.h"

namespace xfertrace::python {
namespace {

bool load_api() {
  const DlerrorGuard guard;
  api.layout = python_interpreter().layout;
  bool has_all = api.layout != nullptr;
  const auto load = [&has_all]<class Symbol>(Symbol*& symbol, const char* name) {
    symbol = reinterpret_cast<Symbol*>(real_dlsym()(RTLD_DEFAULT, name));
    has_all = has_all && symbol != nullptr;
  };
#define XFERTRACE_LOAD(name, Type) load(api.name, #name);
  XFERTRACE_PYTHON_SYMBOLS(XFERTRACE_LOAD)
#undef XFERTRACE_LOAD
  // Python 3.11.0 releases a returning frame's variables while the frame is still on the stack.
  return has_all && !std::string_view(api.Py_GetVersion()).starts_with("3.11.0");
}

}  // namespace

bool has_api() {
  static constinit std::optional<bool> is_loaded;
  if (!is_loaded) is_loaded = load_api();
  return *is_loaded;
}

Object base_named(Object type, std::string_view name) {
  while (type != nullptr && name_of_type(type) != name) {
    type = static_cast<Object>(api.PyType_GetSlot(type, Slot::kBase));
  }
  return type;
}

std::string_view text_of(Object string) {
  if (string == nullptr || !is_a(string, Builtin::kString)) return {};
  ssize_t size = 0;
  const char* text = api.PyUnicode_AsUTF8AndSize(string, &size);
  if (text != nullptr) return {text, static_cast<size_t>(size)};
  api.PyErr_Clear();
  return {};
}

Object class_attribute(Object type, const char* name) {
  const Owned key(api.PyUnicode_InternFromString(name));
  return key ? api._PyType_Lookup(type, key.get()) : nullptr;
}

Owned get_through(Object descriptor, Object object) {
  const auto get = reinterpret_cast<Object (*)(Object, Object, Object)>(
      descriptor != nullptr ? api.PyType_GetSlot(type_of(descriptor), Slot::kDescriptorGet)
                            : nullptr);
  return Owned(get != nullptr ? get(descriptor, object, type_of(object)) : nullptr);
}

Object global_of(Object module, const char* name) {
  if (module == nullptr || api.PyType_IsSubtype(type_of(module), api.PyModule_Type) == 0) {
    return nullptr;
  }
  return api.PyDict_GetItemString(api.PyModule_GetDict(module), name);
}

Object imported_module(const char* name) {
  const Object modules = api.PyImport_GetModuleDict();
  return is_a(modules, Builtin::kDict) ? api.PyDict_GetItemString(modules, name) : nullptr;
}

}  // namespace xfertrace::python
