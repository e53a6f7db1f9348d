#include "python/arrays.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <memory>
#include <span>

#include "base/range_map.h"

namespace xfertrace::python {
namespace {

// Any other exporter of the buffer protocol could do anything when asked, such as map a GPU buffer.
constexpr std::array<std::string_view, 6> kBufferTypes{"numpy.ndarray", "memoryview",  "bytes",
                                                       "bytearray",     "array.array", "mmap.mmap"};

constexpr std::string_view kCupyArray = "cupy._core.core._ndarray_base";

// PyTorch's own C functions and descriptors. They belong to its extension module, which Python
// never unloads.
struct Torch {
  Object data_ptr, shape, stride, element_size, dtype;
  Object is_tracing, guard_type, enter_guard, exit_guard;
};
constinit std::optional<Torch> torch;

bool find_torch(Object base) {
  const Object module = imported_module("torch._C");
  const Object guard = global_of(module, "DisableTorchFunction");
  // Before PyTorch 2.0, which added this other guard, the first one left modes switched on.
  if (global_of(module, "DisableTorchFunctionSubclass") == nullptr) return false;
  if (guard == nullptr || !is_a(guard, Builtin::kType)) return false;
  bool has_all = true;
  const auto keep = [&has_all](Object attribute) {
    has_all = has_all && is_written_in_c(attribute);
    return attribute;
  };
  // `data_ptr` makes a copy-on-write tensor copy itself, which newer versions let us avoid.
  const Object constant = class_attribute(base, "const_data_ptr");
  const Torch found{keep(constant != nullptr ? constant : class_attribute(base, "data_ptr")),
                    keep(class_attribute(base, "shape")),
                    keep(class_attribute(base, "stride")),
                    keep(class_attribute(base, "element_size")),
                    keep(class_attribute(base, "dtype")),
                    keep(global_of(module, "_is_tracing")),
                    guard,
                    keep(class_attribute(guard, "__enter__")),
                    keep(class_attribute(guard, "__exit__"))};
  if (!has_all) return false;
  // The program could replace any of them where we found it.
  for (const Object held : std::bit_cast<std::array<Object, sizeof found / sizeof(void*)>>(found)) {
    api.Py_IncRef(held);
  }
  torch = found;
  return true;
}

bool is_plain_tensor(Object type) {
  Object base = base_named(type, "torch._C.TensorBase");
  if (base == nullptr) base = base_named(type, "torch._C._TensorBase");
  if (base == nullptr || (!torch && !find_torch(base))) return false;
  // A subclass with its own `__torch_dispatch__` can be asked for its sizes in Python.
  const Object dispatch = class_attribute(type, "__torch_dispatch__");
  return dispatch == nullptr || is_written_in_c(dispatch);
}

bool is_plain_buffer(Object type) {
  if (api.PyType_GetSlot(type, Slot::kGetBuffer) == nullptr) return false;
  return std::ranges::any_of(kBufferTypes, [type](std::string_view name) {
    const Object base = base_named(type, name);
    const auto is_inherited = [&](Slot slot) {
      return api.PyType_GetSlot(type, slot) == api.PyType_GetSlot(base, slot);
    };
    return base != nullptr && is_inherited(Slot::kGetBuffer) && is_inherited(Slot::kReleaseBuffer);
  });
}

// The reader gets the buffer's layout, and returns an optional.
auto read_buffer(Object object, const auto& reader) -> decltype(reader(Layout{})) {
  constexpr int kWithStrides = 0x18;
  Buffer buffer{};
  if (api.PyObject_GetBuffer(object, &buffer, kWithStrides) != 0) {
    api.PyErr_Clear();
    return std::nullopt;
  }
  const std::unique_ptr<Buffer, void (*)(Buffer*)> release(&buffer, api.PyBuffer_Release);
  const auto count = static_cast<size_t>(buffer.dimensions);
  return reader(Layout{address_of(buffer.start),
                       static_cast<uint64_t>(buffer.item_size),
                       {buffer.shape, count},
                       {buffer.strides, count}});
}

Owned call(Object function, Object argument = nullptr) {
  return Owned(api.PyObject_CallFunctionObjArgs(function, argument, nullptr));
}

// Returns -1 for anything but an integer. Converting any other object could run its `__index__`.
ssize_t number_in(Object number) {
  if (number == nullptr || !is_a(number, Builtin::kInt)) return -1;
  const ssize_t value = api.PyLong_AsLongLong(number);
  if (value == -1) api.PyErr_Clear();
  return value;
}

std::optional<std::vector<ssize_t>> numbers_in(const Owned& tuple, ssize_t factor) {
  if (!tuple || !is_a(tuple.get(), Builtin::kTuple)) return std::nullopt;
  std::vector<ssize_t> numbers(api.PyTuple_Size(tuple.get()));
  for (ssize_t index = 0; index < std::ssize(numbers); ++index) {
    const ssize_t number = number_in(api.PyTuple_GetItem(tuple.get(), index));
    if (number < 0 || __builtin_mul_overflow(number, factor, &numbers[index])) return std::nullopt;
  }
  return numbers;
}

std::optional<Array> array_from(ssize_t first, ssize_t item_size,
                                const std::optional<std::vector<ssize_t>>& shape,
                                const std::optional<std::vector<ssize_t>>& strides) {
  if (first <= 0 || item_size <= 0 || !shape || !strides || shape->size() != strides->size()) {
    return std::nullopt;
  }
  return Layout{static_cast<uint64_t>(first), static_cast<uint64_t>(item_size), *shape, *strides}
      .array();
}

std::optional<Array> read_tensor(const Torch& own, Object tensor) {
  const ssize_t first = number_in(call(own.data_ptr, tensor).get());
  if (first <= 0) return std::nullopt;
  const ssize_t item_size = number_in(call(own.element_size, tensor).get());
  return array_from(first, item_size, numbers_in(get_through(own.shape, tensor), 1),
                    numbers_in(call(own.stride, tensor), item_size));
}

std::optional<Array> read_cupy(Object array) {
  const auto get = [array](const char* name) { return attribute_in_c(array, kCupyArray, name); };
  const Owned first = attribute_in_c(get("data").get(), "cupy.cuda.memory.MemoryPointer", "ptr");
  return array_from(number_in(first.get()), number_in(get("itemsize").get()),
                    numbers_in(get("shape"), 1), numbers_in(get("strides"), 1));
}

std::string without_package(std::string_view name) {
  return std::string(name.substr(name.rfind('.') + 1));
}

}  // namespace

ArrayKind array_kind_of(Object type) {
  if (is_plain_buffer(type)) return ArrayKind::kBuffer;
  if (base_named(type, kCupyArray) != nullptr) return ArrayKind::kCupy;
  const std::string_view name = name_of_type(type);
  if (name.starts_with("jaxlib.") && name.ends_with(".ArrayImpl")) return ArrayKind::kJax;
  return is_plain_tensor(type) ? ArrayKind::kTensor : ArrayKind::kNone;
}

ArrayReader::~ArrayReader() {
  if (torch && torch_guard_) call(torch->exit_guard, torch_guard_->get());
}

bool ArrayReader::may_read_tensors() {
  if (may_read_tensors_ || !torch) return may_read_tensors_.value_or(false);
  may_read_tensors_ = false;
  // torch.jit.trace would add our question for the shape to its graph.
  if (call(torch->is_tracing).get() == api._Py_TrueStruct) return false;
  Owned guard = call(torch->guard_type);
  if (!guard || !call(torch->enter_guard, guard.get())) return false;
  torch_guard_.emplace(std::move(guard));
  may_read_tensors_ = true;
  return true;
}

std::optional<Array> ArrayReader::read(Object object, ArrayKind kind) {
  if (kind == ArrayKind::kBuffer) return read_buffer(object, std::mem_fn(&Layout::array));
  if (kind == ArrayKind::kCupy) return read_cupy(object);
  if (kind == ArrayKind::kJax) {
    return Layout{address_of(object), kBytesOfJaxArray, {}, {}}.array();
  }
  if (kind != ArrayKind::kTensor || !may_read_tensors() || !torch) return std::nullopt;
  return read_tensor(*torch, object);
}

uint64_t ArrayReader::address_of_array(Object object, ArrayKind kind) {
  if (kind != ArrayKind::kTensor) return read(object, kind).value_or(Array{}).address;
  if (!may_read_tensors() || !torch) return 0;
  return std::max<ssize_t>(number_in(call(torch->data_ptr, object).get()), 0);
}

bool ArrayReader::is_original_of(const Narrowing& narrowing, Object object, ArrayKind kind) {
  const auto compare = [&](const Layout& own) { return std::optional(narrowing.could_be_of(own)); };
  return kind == ArrayKind::kBuffer && read_buffer(object, compare).value_or(false);
}

std::string ArrayReader::dtype_of(Object object, ArrayKind kind) {
  if (kind == ArrayKind::kTensor && torch) {
    const Owned dtype = get_through(torch->dtype, object);
    if (!dtype) return {};
    const auto repr = api.PyType_GetSlot(type_of(dtype.get()), Slot::kRepr);
    return without_package(
        text_of(Owned(reinterpret_cast<Object (*)(Object)>(repr)(dtype.get())).get()));
  }
  // A dtype's `name` is computed in Python, so the name of its scalar type is used.
  const Owned dtype =
      attribute_in_c(object, kind == ArrayKind::kCupy ? kCupyArray : "numpy.ndarray", "dtype");
  const Object base = dtype ? base_named(type_of(dtype.get()), "numpy.dtype") : nullptr;
  if (base == nullptr) return {};
  const Owned scalar = get_through(class_attribute(base, "type"), dtype.get());
  return scalar && is_a(scalar.get(), Builtin::kType) ? without_package(name_of_type(scalar.get()))
                                                      : "";
}

}  // namespace xfertrace::python
