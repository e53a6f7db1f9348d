// The named ways from a frame or an object to other objects. They are read from where Python stores
// them, because asking an object for them could call the program's `__getattr__` or `__getitem__`.
#pragma once

#include <optional>
#include <string_view>

#include "origin/python_stack.h"
#include "python/api.h"
#include "trace_fields.h"

namespace xfertrace::python {

// Where a member is stored. A new one is at the first member.
struct Cursor {
  uint8_t table = 0;
  ssize_t position = 0;
};

// The name and the object are borrowed from the holder.
struct Member {
  pb::Reference::Kind kind{};
  std::string_view name{};
  int64_t index = 0;
  Object object = nullptr;
};

// Each returns the first member at or after the cursor, and moves the cursor past it.
// An object's members are its items, its slots, its `__dict__` and that dictionary's entries.
std::optional<Member> next_member(Object holder, Cursor& cursor);
// A frame's members are its local variables, and the globals that its code mentions.
std::optional<Member> next_variable(const PythonFrame& frame, Cursor& cursor);

// Every global of the frame's module, whether or not its code mentions it.
std::optional<Member> next_of_all_globals(const PythonFrame& frame, Cursor& cursor);
Object globals_of(const PythonFrame& frame);

// Returns -1 unless it is a dictionary, a list or a tuple.
ssize_t length_of(Object object);

// Whether the objects of a type can have members: those containers, and instances of classes.
bool has_members(Object type);

pb::Reference::Holder holder_kind_of(Object holder);

}  // namespace xfertrace::python
