#include "python/arguments.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/clock.h"
#include "base/locals.h"
#include "base/range_map.h"
#include "record/guarded.h"
#include "record/known_memory.h"
#include "record/sampling.h"
#include "record/window.h"

namespace xfertrace::python {
namespace {

// Python reserves 0, 1, 2 and 5 for debuggers, coverage tools, profilers and optimisers.
constexpr int kTool = 4;
constexpr int kCallEvent = 1 << 4;
constexpr int kFirstWithMonitoring = 12;
constexpr size_t kMostWatched = 1024;

// A code object's address, and an instruction in it.
using Instruction = std::pair<uintptr_t, uint32_t>;

// The GIL guards this. Python's own state survives a fork, so this must too.
struct Monitor {
  Object set_local_events = nullptr;
  Object disable = nullptr;
  std::set<Instruction> watched;
  std::set<std::pair<uint64_t, uint32_t>> watched_by_code_key;
};
constinit Monitor* monitor = nullptr;

struct LastArguments {
  std::optional<Argument> any, pinned;
  // The last call with a known effect.
  struct {
    uintptr_t code = 0;
    uint32_t instruction = 0;
    bool has_ended = true;
  } preparation;
  uint64_t preparation_end = 0;
};

// Calls are not watched between windows, so an earlier window's argument is not the last.
bool is_current(const std::optional<Argument>& argument) {
  return argument && argument->time >= end_of_last_gap;
}

Effect effect_of(Object callable) {
  constexpr auto kPackOrConvert =
      std::to_array<std::string_view>({"ascontiguousarray", "astype", "bfloat16", "contiguous",
                                       "double", "float", "half", "int", "long", "to", "type"});
  const std::string_view type = name_of_type(type_of(callable));
  if (type != "method_descriptor" && type != "builtin_function_or_method") return Effect::kUnknown;
  const Owned name = attribute_in_c(callable, type, "__name__");
  if (text_of(name.get()) == "pin_memory") return Effect::kPins;
  return std::ranges::count(kPackOrConvert, text_of(name.get())) != 0 ? Effect::kPacksOrConverts
                                                                      : Effect::kUnknown;
}

// Returns whether the instruction is worth watching further.
bool note_argument(Instruction instruction, Object callable, Object argument) {
  const WithoutCollector without_collector;
  const bool is_watched = monitor->watched.contains(instruction);
  const Effect effect = effect_of(callable);
  LastArguments& last = ThreadLocal<LastArguments>::get();
  const bool ends_preparation = !last.preparation.has_ended &&
                                follows(instruction.first, instruction.second, last.preparation);
  if (ends_preparation) {
    last.preparation.has_ended = true;
    last.preparation_end = now();
  }
  if (!is_watched && effect == Effect::kUnknown) return ends_preparation;
  last.any.reset();
  std::optional<Array> array = ArrayReader().read(argument, array_kind_of(type_of(argument)));
  // In `x.copy_(y)` and `x.to("cpu", dtype)`, the argument can be the device's side.
  if (!array || !is_pageable_or_pinned(array->address)) return is_watched;
  last.any = {std::move(*array), effect, instruction.first, instruction.second, now()};
  if (effect != Effect::kUnknown) last.preparation = {instruction.first, instruction.second, false};
  if (effect == Effect::kPins) {
    last.pinned = last.any;
    // The pinning counts as an upload's staging only if no launch comes between the two.
    end_series_of_launches();
  }
  return true;
}

// The arguments are the code, the instruction's offset, the callable, and its first argument.
Object on_call(Object /*self*/, const Object* arguments, ssize_t count) {
  Object result = api._Py_NoneStruct;
  // Finalisers can still make calls when the interpreter has let go of its modules.
  if (is_window_open() && api.Py_IsInitialized() != 0 && count == 4 &&
      is_a(arguments[1], Builtin::kInt)) {
    const Instruction instruction{address_of(arguments[0]), api.PyLong_AsLongLong(arguments[1])};
    guarded([&] {
      if (!note_argument(instruction, arguments[2], arguments[3])) result = monitor->disable;
    });
  }
  api.Py_IncRef(result);
  return result;
}

// Leaves `set_local_events` null if another tool has our number. It returns as watch_argument()
// does.
bool start_monitoring() {
  constexpr int kFastCall = 0x80;
  static constinit MethodDefinition definition{"xfertrace", on_call, kFastCall, nullptr};
  const Object module = global_of(imported_module("sys"), "monitoring");
  const auto builtin = [module](const char* name) {
    const Object function = global_of(module, name);
    return function != nullptr && type_of(function) == api.PyCFunction_Type ? function : nullptr;
  };
  const Object use_tool = builtin("use_tool_id");
  const Object register_callback = builtin("register_callback");
  const Object set_local_events = builtin("set_local_events");
  monitor->disable = global_of(module, "DISABLE");
  const Owned callback(api.PyCFunction_NewEx(&definition, nullptr, nullptr));
  if (use_tool == nullptr || register_callback == nullptr || set_local_events == nullptr ||
      monitor->disable == nullptr || !callback ||
      !Owned(api.PyObject_CallFunction(use_tool, "is", kTool, "xfertrace"))) {
    return true;
  }
  const Object before =
      api.PyObject_CallFunction(register_callback, "iiO", kTool, kCallEvent, callback.get());
  if (before == nullptr && api.PyErr_ExceptionMatches(*api.PyExc_Exception) == 0) return false;
  if (const Owned is_registered(before); is_registered) {
    api.Py_IncRef(monitor->disable);
    api.Py_IncRef(monitor->set_local_events = set_local_events);
  }
  return true;
}

}  // namespace

bool watch_argument(const PythonFrame& frame) {
  if (api.layout->minor_version < kFirstWithMonitoring) return true;
  // Another thread's frame can end while the audit hooks run.
  const Owned code = Owned::from_borrowed(reinterpret_cast<Object>(frame.code));
  if (monitor == nullptr) {
    monitor = new Monitor();
    if (!start_monitoring()) return false;
  }
  if (monitor->set_local_events == nullptr || monitor->watched_by_code_key.size() == kMostWatched ||
      !monitor->watched_by_code_key.emplace(frame.code_key, frame.instruction).second) {
    return true;
  }
  monitor->watched.emplace(frame.code, frame.instruction);
  // Switching the event off and on again brings back the instructions that `on_call` disabled.
  // `restart_events` would do that too, but for every tool.
  for (const int events : {0, kCallEvent}) {
    const Owned result(
        api.PyObject_CallFunction(monitor->set_local_events, "iOi", kTool, code.get(), events));
  }
  return true;
}

bool is_cupys_constructor(const PythonFrame& frame) {
  return file_of(frame).ends_with("/cupy/_creation/from_data.py");
}

std::optional<Argument> watched_argument(const PythonFrame& frame) {
  const LastArguments* last = ThreadLocal<LastArguments>::find();
  if (last == nullptr || !last->any || !is_current(last->any)) return std::nullopt;
  const bool is_this_call =
      last->any->code == frame.code && last->any->instruction == frame.instruction;
  return is_this_call ? last->any : std::nullopt;
}

uint64_t end_of_last_preparation() {
  const LastArguments* last = ThreadLocal<LastArguments>::find();
  return last != nullptr ? last->preparation_end : 0;
}

std::optional<Argument> last_pinned_argument() {
  const LastArguments* last = ThreadLocal<LastArguments>::find();
  return last != nullptr && is_current(last->pinned) ? last->pinned : std::nullopt;
}

}  // namespace xfertrace::python
