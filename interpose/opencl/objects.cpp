#include "opencl/objects.h"

#include <mutex>
#include <unordered_map>

#include "base/locals.h"
#include "base/range_map.h"
#include "opencl/command.h"
#include "opencl/driver.h"
#include "opencl/mappings.h"

namespace xfertrace::opencl {
namespace {

struct Objects {
  RangeMap<Object> by_handle;
  std::mutex mutex;
  // How many references the program holds beyond the first. The driver's count is of no use here,
  // as it includes the driver's internal references.
  std::unordered_map<cl_mem, uint64_t> retains;
};

Objects& objects() { return ProcessLocal<Objects>::get(); }

bool drop_extra_reference(cl_mem handle) {
  const std::lock_guard lock(objects().mutex);
  const auto found = objects().retains.find(handle);
  if (found == objects().retains.end()) return false;
  if (--found->second == 0) objects().retains.erase(found);
  return true;
}

}  // namespace

Object known_object(cl_mem handle) {
  return objects().by_handle.find(address_of(handle)).value_or(Object{});
}

Object object_of(cl_mem handle) {
  const Object known = known_object(handle);
  return known.id != 0 ? known : describe_object(handle);
}

Object describe_object(cl_mem handle) {
  Object object;
  object.bytes = query<size_t>(driver::object_info, handle, CL_MEM_SIZE);
  object.flags = query<cl_mem_flags>(driver::object_info, handle, CL_MEM_FLAGS);
  object.type = query(driver::object_info, handle, CL_MEM_TYPE, object.type);
  if (object.type != CL_MEM_OBJECT_BUFFER) {
    object.element_size = query<size_t>(driver::image_info, handle, CL_IMAGE_ELEMENT_SIZE);
  }
  return object;
}

void add_object(cl_mem handle, const Object& object) {
  objects().by_handle.insert(address_of(handle), 1, object);
}

void retain_object(Invocation& invocation, cl_mem handle) {
  if (invocation.forward() != CL_SUCCESS) return;
  const std::lock_guard lock(objects().mutex);
  ++objects().retains[handle];
}

void release_object(Invocation& invocation, cl_mem handle) {
  if (drop_extra_reference(handle)) return;
  PendingCommands::collect_all();
  forget_mappings(handle);
  const auto erased = objects().by_handle.erase(address_of(handle));
  HostCall made(invocation, {.kind = CallKind::FREE, .address = address_of(handle)});
  for (const auto& range : erased)
    made.release(range.value.id, range.start, range.value.bytes, true);
}

}  // namespace xfertrace::opencl
