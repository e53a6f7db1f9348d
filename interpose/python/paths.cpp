#include "python/paths.h"

#include <algorithm>

#include "record/writer.h"

namespace xfertrace::python {
namespace {

bool is_variable(const event::Reference& reference) {
  return reference.kind == pb::Reference::Kind::LOCAL ||
         reference.kind == pb::Reference::Kind::GLOBAL;
}

Object follow(const event::Reference& reference, Cursor cursor, Object holder,
              const Subject& subject) {
  std::optional<Member> member;
  if (!is_variable(reference)) {
    if (holder != nullptr) member = next_member(holder, cursor);
    if (!member || member->index != reference.index) return nullptr;
    const std::string_view known_class = reference.holder_class;
    if (!known_class.empty() && known_class != name_of_type(type_of(holder))) return nullptr;
  } else if (const PythonFrame& frame = subject.frames[reference.index]; frame.address != 0) {
    member = next_variable(frame, cursor);
  }
  return member && member->kind == reference.kind && member->name == reference.name ? member->object
                                                                                    : nullptr;
}

// Returns the object that each array and each reference's holder is now. It returns none if any
// reference is gone, or if two that had the same target now disagree.
std::vector<Object> objects_on(const Paths& paths, const Subject& subject) {
  const size_t first = paths.arrays.size();
  std::vector<Object> objects(first + paths.references.size());
  for (size_t at = objects.size(); at-- > first;) {
    const event::Reference& reference = paths.references[at - first];
    const Object found = follow(reference, paths.cursors[at - first], objects[at], subject);
    Object& target = objects[reference.target];
    if (found == nullptr || (target != nullptr && target != found)) return {};
    target = found;
  }
  return objects;
}

std::optional<event::PythonArray> as_same_side(const event::PythonArray& before, Object object,
                                               const Subject& subject, ArrayReader& reader) {
  if (object == nullptr) return std::nullopt;
  auto array = as_holder_of(subject, object, array_kind_of(type_of(object)), reader);
  const bool is_same = array && array->is_on_device == before.is_on_device &&
                       array->is_converted == before.is_converted &&
                       array->is_uniform == before.is_uniform;
  return is_same ? array : std::nullopt;
}

}  // namespace

bool is_outside_packages(const PythonFrame& frame) {
  const std::string file = file_of(frame);
  return file.find("-packages/") == std::string::npos && !file.starts_with("<frozen ") &&
         file.find("/lib/python3") == std::string::npos;
}

std::optional<event::PythonArray> as_holder_of(const Subject& subject, Object object,
                                               ArrayKind kind, ArrayReader& reader) {
  const uint64_t device = kind != ArrayKind::kBuffer ? subject.device : 0;
  std::optional<Array> array = reader.read(object, kind);
  if (!array) return std::nullopt;
  const bool is_on_host = array->holds(subject.host, subject.host_bytes);
  const bool is_on_device = !is_on_host && array->holds(device, subject.device_bytes);
  const bool is_converted = !is_on_host && subject.narrowing != nullptr &&
                            ArrayReader::is_original_of(*subject.narrowing, object, kind);
  if (!is_on_host && !is_on_device && !is_converted) return std::nullopt;
  const uint64_t bytes = is_on_host ? subject.host_bytes : subject.device_bytes;
  return event::PythonArray{.has_shape = kind != ArrayKind::kJax,
                            .shape = std::move(array->shape),
                            .dtype = ArrayReader::dtype_of(object, kind),
                            .is_whole = is_converted || array->extent == bytes,
                            .is_on_device = is_on_device,
                            .is_converted = is_converted,
                            .segments = is_converted ? array->segments : 0,
                            .is_uniform = is_converted && !subject.narrowing->is_telling()};
}

Paths paths_of_variables(const Paths& paths, const std::function<bool(size_t)>& test) {
  const size_t first = paths.arrays.size();
  std::vector<bool> is_kept(first + paths.references.size());
  // A reference's target comes before it in that list.
  for (size_t at = is_kept.size(); at-- > first;) {
    const event::Reference& reference = paths.references[at - first];
    if (is_variable(reference)) is_kept[at] = test(at);
    if (is_kept[at]) is_kept[reference.target] = true;
  }
  Paths kept;
  std::vector<uint32_t> new_numbers(is_kept.size());
  for (size_t at = 0; at < is_kept.size(); ++at) {
    if (!is_kept[at]) continue;
    new_numbers[at] = static_cast<uint32_t>(kept.arrays.size() + kept.references.size());
    if (at < first) {
      kept.arrays.push_back(paths.arrays[at]);
      continue;
    }
    event::Reference& reference = kept.references.emplace_back(paths.references[at - first]);
    reference.target = new_numbers[reference.target];
    kept.cursors.push_back(paths.cursors[at - first]);
  }
  return kept;
}

bool Paths::are_only_variables() const { return std::ranges::all_of(references, is_variable); }

bool Paths::start_outside_packages(std::span<const PythonFrame> frames) const {
  return std::ranges::any_of(references, [frames](const event::Reference& reference) {
    return is_variable(reference) && is_outside_packages(frames[reference.index]);
  });
}

uint32_t define_inspection(const Paths& paths, uint32_t stack, bool is_late) {
  const auto id = static_cast<uint32_t>(next_id<event::Inspection>());
  emit(event::Inspection{id, stack, is_late, paths.arrays, paths.references});
  return id;
}

bool follow_all(const Paths& paths, const Subject& subject,
                std::vector<event::PythonArray>& arrays) {
  const std::vector<Object> objects = objects_on(paths, subject);
  ArrayReader reader;
  arrays.clear();
  for (size_t at = 0; at < paths.arrays.size() && !objects.empty(); ++at) {
    auto array = as_same_side(paths.arrays[at], objects[at], subject, reader);
    if (!array) return false;
    arrays.push_back(std::move(*array));
  }
  return !arrays.empty();
}

Paths follow_some(const Paths& paths, const Subject& subject) {
  // Where two references to one object now disagree, it is not known which is right. So each
  // variable's path is followed alone.
  const size_t first = paths.arrays.size();
  ArrayReader reader;
  return paths_of_variables(paths, [&](size_t at) {
    Object object = nullptr;
    for (; at >= first; at = paths.references[at - first].target) {
      object = follow(paths.references[at - first], paths.cursors[at - first], object, subject);
    }
    return as_same_side(paths.arrays[at], object, subject, reader).has_value();
  });
}

}  // namespace xfertrace::python
