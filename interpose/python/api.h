// The part of CPython's C API that the recorder uses. It is looked up by name, so that the recorder
// needs neither Python's headers nor its library. Of these, a hook without the GIL may only add a
// pending call.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>
#include <utility>

#include "origin/python_layout.h"

namespace xfertrace::python {

struct Opaque;
// A PyObject*, or a PyTypeObject*.
using Object = Opaque*;

// Py_buffer, PyMemberDef and PyMethodDef, whose layouts are part of the stable ABI.
struct Buffer {
  void* start;
  Object owner;
  ssize_t bytes, item_size;
  int is_read_only, dimensions;
  char* format;
  ssize_t *shape, *strides, *suboffsets;
  void* internal;
};
struct MemberDefinition {
  const char* name;
  int type;
  ssize_t offset;
  int flags;
  const char* doc;
};
struct MethodDefinition {
  const char* name;
  Object (*function)(Object self, const Object* arguments, ssize_t count);
  int flags;
  const char* doc;
};

// The numbers of typeslots.h.
enum class Slot : int {
  kGetBuffer = 1,
  kReleaseBuffer = 2,
  kBase = 48,
  kDescriptorGet = 54,
  kRepr = 66,
  kTraverse = 71,
  kMembers = 72,
};

// The bits of `tp_flags` that say which built-in type a type derives from.
enum class Builtin : unsigned long {
  kInt = 1UL << 24U,
  kList = 1UL << 25U,
  kTuple = 1UL << 26U,
  kString = 1UL << 28U,
  kDict = 1UL << 29U,
  kType = 1UL << 31U,
};

#define XFERTRACE_PYTHON_SYMBOLS(X)                               \
  X(Py_AddPendingCall, int(int (*)(void*), void*))                \
  X(Py_AtExit, int(void (*)()))                                   \
  X(Py_DecRef, void(Object))                                      \
  X(Py_GetVersion, const char*())                                 \
  X(Py_IsInitialized, int())                                      \
  X(Py_IncRef, void(Object))                                      \
  X(PyBuffer_Release, void(Buffer*))                              \
  X(PyCell_Get, Object(Object))                                   \
  X(PyCell_Type, Opaque)                                          \
  X(PyCFunction_NewEx, Object(MethodDefinition*, Object, Object)) \
  X(PyCFunction_Type, Opaque)                                     \
  X(PyDict_GetItem, Object(Object, Object))                       \
  X(PyDict_GetItemString, Object(Object, const char*))            \
  X(PyDict_Next, int(Object, ssize_t*, Object*, Object*))         \
  X(PyDict_Size, ssize_t(Object))                                 \
  X(PyErr_Clear, void())                                          \
  X(PyErr_ExceptionMatches, int(Object))                          \
  X(PyErr_Occurred, Object())                                     \
  X(PyExc_Exception, Object)                                      \
  X(PyGC_Disable, int())                                          \
  X(PyGC_Enable, int())                                           \
  X(PyImport_GetModuleDict, Object())                             \
  X(PyInterpreterState_Get, void*())                              \
  X(PyInterpreterState_Main, void*())                             \
  X(PyInterpreterState_ThreadHead, uintptr_t(void*))              \
  X(PyList_GetItem, Object(Object, ssize_t))                      \
  X(PyList_Size, ssize_t(Object))                                 \
  X(PyLong_AsLongLong, long long(Object))                         \
  X(PyModule_GetDict, Object(Object))                             \
  X(PyModule_Type, Opaque)                                        \
  X(PyObject_CallFunction, Object(Object, const char*, ...))      \
  X(PyObject_CallFunctionObjArgs, Object(Object, ...))            \
  X(PyObject_GenericGetDict, Object(Object, void*))               \
  X(PyObject_GetBuffer, int(Object, Buffer*, int))                \
  X(PyThreadState_Next, uintptr_t(uintptr_t))                     \
  X(PyTuple_GetItem, Object(Object, ssize_t))                     \
  X(PyTuple_Size, ssize_t(Object))                                \
  X(PyType_GetFlags, unsigned long(Object))                       \
  X(PyType_GetSlot, void*(Object, Slot))                          \
  X(PyType_IsSubtype, int(Object, Object))                        \
  X(PyUnicode_AsUTF8AndSize, const char*(Object, ssize_t*))       \
  X(PyUnicode_InternFromString, Object(const char*))              \
  X(_Py_NoneStruct, Opaque)                                       \
  X(_Py_TrueStruct, Opaque)                                       \
  X(_PyType_Lookup, Object(Object, Object))

struct Api {
#define XFERTRACE_DECLARE(name, Type) std::add_pointer_t<Type> name = nullptr;
  // NOLINTNEXTLINE(bugprone-reserved-identifier): these are Python's own names.
  XFERTRACE_PYTHON_SYMBOLS(XFERTRACE_DECLARE)
#undef XFERTRACE_DECLARE
  // It lets any thread make the pending call. It is null before Python 3.12.
  // NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
  int (*_PyEval_AddPendingCall)(void* interpreter, int (*)(void*), void*, int flags) = nullptr;
  const PythonLayout* layout = nullptr;
};

// It may be used only after has_api() has returned true.
inline constinit Api api;

// Whether the process has a supported CPython with all of the above.
bool has_api();

// An object that we hold a reference to. A null means that the call which made it failed. Its
// exception is then cleared, so that the program never sees it.
class Owned {
 public:
  explicit Owned(Object object) : object_(object) {
    if (object == nullptr) api.PyErr_Clear();
  }
  Owned(Owned&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Owned& operator=(Owned&&) = delete;
  ~Owned() { api.Py_DecRef(object_); }

  static Owned from_borrowed(Object object) {
    api.Py_IncRef(object);
    return Owned(object);
  }

  [[nodiscard]] Object get() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  Object object_;
};

// While this exists, the garbage collector cannot run, and with it the program's finalisers.
class WithoutCollector {
 public:
  WithoutCollector() = default;
  WithoutCollector(const WithoutCollector&) = delete;
  WithoutCollector& operator=(const WithoutCollector&) = delete;
  ~WithoutCollector() {
    if (was_enabled_) api.PyGC_Enable();
  }

 private:
  bool was_enabled_ = api.PyGC_Disable() != 0;
};

// Reads a pointer at one of the offsets of `PythonLayout`.
template <class Pointer = Object>
Pointer field_of(const void* structure, size_t offset) {
  return *reinterpret_cast<const Pointer*>(static_cast<const char*>(structure) + offset);
}

inline Object type_of(Object object) { return field_of(object, api.layout->object_type); }

inline std::string_view name_of_type(Object type) {
  return field_of<const char*>(type, api.layout->type_name);
}

inline bool is_a(Object object, Builtin builtin) {
  return (api.PyType_GetFlags(type_of(object)) & static_cast<unsigned long>(builtin)) != 0;
}

// Returns the type itself or its nearest base that has this name, or null.
Object base_named(Object type, std::string_view name);

// Returns a string's UTF-8, which lasts as long as the string. It is empty for any other object.
std::string_view text_of(Object string);

// Returns a class's attribute as it is stored, without calling any descriptor, or null.
Object class_attribute(Object type, const char* name);

// Calls a descriptor's `__get__`. The caller must know that the descriptor is written in C.
Owned get_through(Object descriptor, Object object);

bool is_written_in_c(Object attribute);

// Gets an attribute as the named class has it, and only if that is written in C. `object` may be
// null or of any other class.
Owned attribute_in_c(Object object, std::string_view class_name, const char* name);

// Returns a global variable of a module, or null. `module` may be null or any other object.
Object global_of(Object module, const char* name);

// Returns the module if the program has imported it, and otherwise null.
Object imported_module(const char* name);

}  // namespace xfertrace::python
