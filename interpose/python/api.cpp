#include "python/api.h"

#include <dlfcn.h>

#include <atomic>
#include <mutex>
#include <optional>

#include "base/locals.h"
#include "linker/dlerror_guard.h"
#include "linker/real_symbols.h"
#include "origin/python_interpreter.h"

namespace xfertrace::python {
namespace {

constexpr int kFirstWithCallsOnAnyThread = 12;

std::optional<Api> load_api() {
  const DlerrorGuard guard;
  Api found{.layout = python_interpreter().layout};
  bool has_all = found.layout != nullptr;
  const auto load = [&has_all]<class Symbol>(Symbol*& symbol, const char* name) {
    symbol = reinterpret_cast<Symbol*>(real_dlsym()(RTLD_DEFAULT, name));
    has_all = has_all && symbol != nullptr;
  };
#define XFERTRACE_LOAD(name, Type) load(found.name, #name);
  XFERTRACE_PYTHON_SYMBOLS(XFERTRACE_LOAD)
#undef XFERTRACE_LOAD
  // Python 3.11.0 releases a returning frame's variables while the frame is still on the stack.
  if (!has_all || std::string_view(found.Py_GetVersion()).starts_with("3.11.0"))
    return std::nullopt;
  if (found.layout->minor_version >= kFirstWithCallsOnAnyThread) {
    load(found._PyEval_AddPendingCall, "_PyEval_AddPendingCall");
  }
  return found;
}

}  // namespace

bool has_api() {
  static constinit std::atomic<bool> is_known{false};
  if (!is_known.load(std::memory_order_acquire)) {
    // No lock is held during the look-ups, as they wait for the dynamic linker.
    const std::optional<Api> found = load_api();
    struct Lock {
      std::mutex mutex;
    };
    const std::lock_guard lock(ProcessLocal<Lock>::get().mutex);
    if (!is_known && found) api = *found;
    is_known = true;
  }
  return api.layout != nullptr;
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

bool is_written_in_c(Object attribute) {
  const std::string_view type = attribute != nullptr ? name_of_type(type_of(attribute)) : "";
  return type == "method_descriptor" || type == "getset_descriptor" ||
         type == "member_descriptor" || type == "builtin_function_or_method";
}

Owned attribute_in_c(Object object, std::string_view class_name, const char* name) {
  const Object base = object != nullptr ? base_named(type_of(object), class_name) : nullptr;
  const Object descriptor = base != nullptr ? class_attribute(base, name) : nullptr;
  return get_through(is_written_in_c(descriptor) ? descriptor : nullptr, object);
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
