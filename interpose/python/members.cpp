#include "python/members.h"

#include <array>

namespace xfertrace::python {
namespace {

using MemberKind = pb::Reference::Kind;

// A longer key is data rather than a name.
constexpr size_t kLongestKey = 200;

std::optional<Member> next_entry(Object dictionary, ssize_t& position, MemberKind kind_if_named) {
  Object key = nullptr;
  Object value = nullptr;
  if (api.PyDict_Next(dictionary, &position, &key, &value) == 0) return std::nullopt;
  if (const std::string_view name = text_of(key); !name.empty() && name.size() <= kLongestKey) {
    return Member{kind_if_named, name, 0, value};
  }
  if (name_of_type(type_of(key)) == "int") {
    const int64_t index = api.PyLong_AsLongLong(key);
    if (api.PyErr_Occurred() == nullptr) return Member{MemberKind::INDEX, {}, index, value};
    api.PyErr_Clear();
  }
  return Member{MemberKind::ENTRY, {}, position - 1, value};
}

std::string_view field_name(Object tuple, ssize_t index) {
  if (name_of_type(type_of(tuple)) == "tuple") return {};
  const Object fields = class_attribute(type_of(tuple), "_fields");
  const bool has_name =
      fields != nullptr && is_a(fields, Builtin::kTuple) && index < api.PyTuple_Size(fields);
  return has_name ? text_of(api.PyTuple_GetItem(fields, index)) : "";
}

std::optional<Member> next_item(Object holder, ssize_t& position) {
  if (is_a(holder, Builtin::kDict)) return next_entry(holder, position, MemberKind::KEY);
  if (position >= length_of(holder)) return std::nullopt;
  const ssize_t index = position++;
  if (is_a(holder, Builtin::kList)) {
    return Member{MemberKind::INDEX, {}, index, api.PyList_GetItem(holder, index)};
  }
  const Object item = api.PyTuple_GetItem(holder, index);
  const std::string_view name = field_name(holder, index);
  return name.empty() ? Member{MemberKind::INDEX, {}, index, item}
                      : Member{MemberKind::ATTRIBUTE, name, 0, item};
}

// Every class that is written in Python has the same `tp_traverse`, and ModuleSpec is such a class.
bool is_python_class(Object type) {
  static constinit void* theirs = nullptr;
  if (theirs == nullptr) {
    const Object spec = global_of(imported_module("sys"), "__spec__");
    if (spec == nullptr || name_of_type(type_of(spec)) != "ModuleSpec") return false;
    theirs = api.PyType_GetSlot(type_of(spec), Slot::kTraverse);
  }
  return type != nullptr && api.PyType_GetSlot(type, Slot::kTraverse) == theirs;
}

std::optional<Member> next_slot(Object holder, ssize_t& position) {
  constexpr int kObjectSlot = 16;
  ssize_t skipped = 0;
  for (Object type = type_of(holder); is_python_class(type);
       type = static_cast<Object>(api.PyType_GetSlot(type, Slot::kBase))) {
    const auto* slot = static_cast<MemberDefinition*>(api.PyType_GetSlot(type, Slot::kMembers));
    for (; slot != nullptr && slot->name != nullptr; ++slot) {
      if (slot->type != kObjectSlot || skipped++ < position) continue;
      ++position;
      return Member{MemberKind::ATTRIBUTE, slot->name, 0, field_of(holder, slot->offset)};
    }
  }
  return std::nullopt;
}

bool has_attributes(Object type) {
  return is_python_class(type) || name_of_type(type) == "types.SimpleNamespace";
}

// The holder keeps the dictionary alive.
Object attributes_of(Object holder) {
  return has_attributes(type_of(holder)) ? Owned(api.PyObject_GenericGetDict(holder, nullptr)).get()
                                         : nullptr;
}

std::optional<Member> next_own_dict(Object holder, ssize_t& position) {
  const Object attributes = position++ == 0 ? attributes_of(holder) : nullptr;
  if (attributes == nullptr) return std::nullopt;
  return Member{MemberKind::ATTRIBUTE, "__dict__", 0, attributes};
}

std::optional<Member> next_attribute(Object holder, ssize_t& position) {
  const Object attributes = attributes_of(holder);
  if (attributes == nullptr) return std::nullopt;
  return next_entry(attributes, position, MemberKind::ATTRIBUTE);
}

std::optional<Member> next_local(const PythonFrame& frame, ssize_t& position) {
  const PythonLayout& layout = *api.layout;
  ssize_t index = position;
  for (const uint16_t offset :
       {layout.code_variables, layout.code_cell_variables, layout.code_free_variables}) {
    if (offset == PythonLayout::kNone) break;
    const Object names = field_of(reinterpret_cast<Object>(frame.code), offset);
    if (index >= api.PyTuple_Size(names)) {
      index -= api.PyTuple_Size(names);
      continue;
    }
    const auto word = field_of<uintptr_t>(reinterpret_cast<void*>(frame.address),
                                          layout.frame_variables + (position++ * sizeof(void*)));
    auto value = reinterpret_cast<Object>(word & ~uintptr_t{layout.frame_tags});
    if (value != nullptr && type_of(value) == api.PyCell_Type) {
      value = Owned(api.PyCell_Get(value)).get();
    }
    return Member{MemberKind::LOCAL, text_of(api.PyTuple_GetItem(names, index)), 0, value};
  }
  return std::nullopt;
}

// These are the look-ups that the frame's own code makes.
std::optional<Member> next_global(const PythonFrame& frame, ssize_t& position) {
  const PythonLayout& layout = *api.layout;
  const Object globals = globals_of(frame);
  const Object names = field_of(reinterpret_cast<Object>(frame.code), layout.code_other_names);
  if (globals == nullptr || position >= api.PyTuple_Size(names)) return std::nullopt;
  const Object name = api.PyTuple_GetItem(names, position++);
  return Member{MemberKind::GLOBAL, text_of(name), 0, api.PyDict_GetItem(globals, name)};
}

std::optional<Member> next_in(const auto& tables, const auto& holder, Cursor& cursor) {
  for (; cursor.table < tables.size(); cursor = {static_cast<uint8_t>(cursor.table + 1), 0}) {
    while (const std::optional<Member> member = tables[cursor.table](holder, cursor.position)) {
      if (member->object != nullptr) return member;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Member> next_member(Object holder, Cursor& cursor) {
  return next_in(std::array{next_item, next_slot, next_own_dict, next_attribute}, holder, cursor);
}

std::optional<Member> next_variable(const PythonFrame& frame, Cursor& cursor) {
  return next_in(std::array{next_local, next_global}, frame, cursor);
}

std::optional<Member> next_of_all_globals(const PythonFrame& frame, Cursor& cursor) {
  const Object globals = globals_of(frame);
  return globals != nullptr ? next_entry(globals, cursor.position, MemberKind::GLOBAL)
                            : std::nullopt;
}

Object globals_of(const PythonFrame& frame) {
  return field_of(reinterpret_cast<void*>(frame.address), api.layout->frame_globals);
}

ssize_t length_of(Object object) {
  if (is_a(object, Builtin::kDict)) return api.PyDict_Size(object);
  if (is_a(object, Builtin::kList)) return api.PyList_Size(object);
  return is_a(object, Builtin::kTuple) ? api.PyTuple_Size(object) : -1;
}

bool has_members(Object type) {
  const auto derives_from = [flags = api.PyType_GetFlags(type)](auto... builtins) {
    return (flags & (static_cast<unsigned long>(builtins) | ...)) != 0;
  };
  if (derives_from(Builtin::kDict, Builtin::kList, Builtin::kTuple)) return true;
  // Classes and modules lead to everything that the program has imported.
  return has_attributes(type) && !derives_from(Builtin::kType) &&
         api.PyType_IsSubtype(type, api.PyModule_Type) == 0;
}

pb::Reference::Holder holder_kind_of(Object holder) {
  using enum pb::Reference::Holder;
  const auto is_instance = [holder](const char* module, const char* name) {
    const Object type = global_of(imported_module(module), name);
    return type != nullptr && is_a(type, Builtin::kType) &&
           api.PyType_IsSubtype(type_of(holder), type) != 0;
  };
  if (!is_python_class(type_of(holder))) return OTHER;
  if (is_instance("torch.nn.modules.module", "Module")) return MODULE;
  return is_instance("collections", "UserDict") ? USER_DICT : OTHER;
}

}  // namespace xfertrace::python
