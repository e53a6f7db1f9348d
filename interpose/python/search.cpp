#include "python/search.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <set>

#include "record/writer.h"

namespace xfertrace::python {
namespace {

// docs/limits.md states these. Reading an array counts as several visits, by the time that it
// takes.
constexpr uint64_t kMostVisits = 400'000;
constexpr uint64_t kVisitsForArray = 16;
constexpr uint64_t kVisitsForRefusal = 256;
constexpr ssize_t kLongestContainer = 4096;
constexpr size_t kMostArrays = 8;
constexpr uint32_t kLargeCollection = 16;

bool is_variable(const event::Reference& reference) {
  return reference.kind == pb::Reference::Kind::LOCAL ||
         reference.kind == pb::Reference::Kind::GLOBAL;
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
                            .is_uniform = is_converted && !subject.narrowing->is_telling()};
}

// Keeps the arrays and references on the paths of the variables that pass the test. That gets a
// variable's number, which is its position in the list of all arrays and then all references.
Paths paths_of_variables(const Paths& paths, const auto& test) {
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

// It first visits all that the variables lead to, breadth first, and notes who refers to whom. It
// then goes back from the arrays that matched, which gives each variable its shortest path.
//
// The first step uses the garbage collector's `tp_traverse`, which gives no names. Asking an
// instance for its attributes' names makes Python build its `__dict__`, which slows the program's
// later use of that instance. So only the second step asks.
class ObjectSearch {
 public:
  using Filter = std::function<bool(Object)>;

  // An object that a variable holds is visited even if `is_skipped` says otherwise.
  ObjectSearch(const Subject& subject, Filter is_skipped)
      : subject_(subject), is_skipped_(std::move(is_skipped)) {}

  ObjectGraph take_graph() { return std::move(graph_); }

  Paths run(uint64_t& visits) {
    for (size_t frame = 0; frame < subject_.frames.size(); ++frame) add_variables(frame);
    for (holder_ = 0; holder_ < nodes_.size() && visits_ < kMostVisits; ++holder_) expand();
    // Of two arrays with the same numbers, it is not known which was converted.
    for (size_t at = 0; originals_.size() > 1 && at < found_.arrays.size(); ++at) {
      if (found_.arrays[at].is_converted) numbered_[at].reset();
    }
    name_references();
    visits += visits_;
    return paths_of_variables(found_, [](size_t /*variable*/) { return true; });
  }

 private:
  struct Traits {
    ArrayKind array;
    bool has_members;
  };
  struct Variable {
    event::Reference reference;
    Cursor cursor;
  };
  struct Node {
    Owned object;
    bool has_members;
    bool is_numbered = false;
    std::vector<Variable> variables{};
  };

  Traits traits_of(Object type) {
    const auto [entry, is_new] = traits_.try_emplace(type);
    if (is_new) {
      const ArrayKind kind = array_kind_of(type);
      entry->second = {kind, kind == ArrayKind::kNone && has_members(type)};
    }
    return entry->second;
  }

  bool is_worth_expanding(Object object) const {
    const ssize_t length = length_of(object);
    // A subclass of a container can have attributes too.
    const bool is_bare = api.PyType_GetSlot(type_of(object), Slot::kBase) == object_type_;
    return length <= kLongestContainer && (length != 0 || !is_bare);
  }

  void add_array(Object object, ArrayKind kind, uint32_t node) {
    const uint64_t address = reader_.address_of_array(object, kind);
    // PyTorch refuses with a C++ exception, which takes long.
    visits_ += address != 0 || kind != ArrayKind::kTensor ? kVisitsForArray : kVisitsForRefusal;
    if (address == 0) return;
    graph_.arrays.emplace(address, node);
    const bool is_above = address > std::max(subject_.host, subject_.device);
    if ((is_above && subject_.narrowing == nullptr) || numbered_.size() == kMostArrays) return;
    if (auto array = as_holder_of(subject_, object, kind, reader_)) {
      if (array->is_converted) originals_.insert(address);
      found_.arrays.push_back(std::move(*array));
      numbered_.emplace_back(node);
    }
  }

  // Returns nothing for an object that neither is an array nor can lead to one.
  std::optional<uint32_t> node_of(Object object) {
    if (visits_ >= kMostVisits) return std::nullopt;
    const Traits traits = traits_of(type_of(object));
    if (traits.has_members ? !is_worth_expanding(object) : traits.array == ArrayKind::kNone) {
      return std::nullopt;
    }
    const auto [entry, is_new] = graph_.nodes.try_emplace(object, nodes_.size());
    if (is_new) {
      nodes_.push_back({Owned::from_borrowed(object), traits.has_members});
      graph_.holders.emplace_back();
      if (!traits.has_members) add_array(object, traits.array, entry->second);
    }
    return entry->second;
  }

  void add_variables(size_t frame) {
    if (subject_.frames[frame].address == 0) return;
    Cursor cursor;
    while (const auto variable = next_variable(subject_.frames[frame], cursor)) {
      ++visits_;
      if (const auto node = node_of(variable->object)) {
        nodes_[*node].variables.push_back(
            {{variable->kind, std::string(variable->name), static_cast<int64_t>(frame)},
             {cursor.table, cursor.position - 1}});
      }
    }
  }

  void expand() {
    if (!nodes_[holder_].has_members) return;
    const Object holder = nodes_[holder_].object.get();
    using Visit = int (*)(Object, void*);
    const auto traverse = reinterpret_cast<int (*)(Object, Visit, void*)>(
        api.PyType_GetSlot(type_of(holder), Slot::kTraverse));
    // The members are only listed here, into room that is reserved, because an exception must not
    // pass through Python's frames.
    members_.clear();
    const Visit list = [](Object member, void* data) {
      auto& members = *static_cast<std::vector<Object>*>(data);
      members.push_back(member);
      return members.size() == members.capacity() ? 1 : 0;
    };
    // A dictionary may list its keys too, and an OrderedDict lists them twice.
    members_.reserve(4 * kLongestContainer);
    if (traverse != nullptr) traverse(holder, list, &members_);
    for (const Object member : members_) {
      ++visits_;
      if (member == nullptr || is_skipped_(member)) continue;
      if (const auto node = node_of(member)) graph_.holders[*node].push_back(holder_);
    }
  }

  void add_reference(event::Reference reference, Cursor cursor, std::optional<size_t> holder) {
    found_.references.push_back(std::move(reference));
    found_.cursors.push_back(cursor);
    numbered_.push_back(holder);
  }

  void name_reference(size_t holder, Object object, uint32_t target) {
    Node& node = nodes_[holder];
    if (node.is_numbered) return;
    Cursor cursor;
    while (const auto member = next_member(node.object.get(), cursor)) {
      ++visits_;
      if (member->object != object) continue;
      const auto length = static_cast<uint32_t>(std::max<ssize_t>(length_of(node.object.get()), 0));
      node.is_numbered = true;
      event::Reference reference{member->kind, std::string(member->name),         member->index,
                                 target,       holder_kind_of(node.object.get()), length};
      if (reference.holder == pb::Reference::Holder::MODULE && !node.variables.empty()) {
        reference.holder_class = name_of_type(type_of(node.object.get()));
      }
      return add_reference(std::move(reference), {cursor.table, cursor.position - 1}, holder);
    }
  }

  void name_references() {
    for (uint32_t target = 0; target < numbered_.size() && visits_ < 2 * kMostVisits; ++target) {
      const std::optional<size_t> index = numbered_[target];
      if (!index) continue;
      Node& node = nodes_[*index];
      for (Variable& variable : node.variables) {
        variable.reference.target = target;
        add_reference(std::move(variable.reference), variable.cursor, std::nullopt);
      }
      for (const size_t holder : graph_.holders[*index]) {
        name_reference(holder, node.object.get(), target);
      }
    }
  }

  const Subject& subject_;
  Filter is_skipped_;
  const void* object_type_ = api.PyType_GetSlot(type_of(api._Py_NoneStruct), Slot::kBase);
  ArrayReader reader_;
  std::unordered_map<Object, Traits> traits_;
  ObjectGraph graph_;
  std::vector<Node> nodes_;
  uint32_t holder_ = 0;
  std::vector<Object> members_;
  uint64_t visits_ = 0;
  Paths found_;
  // The addresses of the arrays that the subject could be a conversion of.
  std::set<uint64_t> originals_;
  // The node of each array, and then of each reference's holder. A variable has none.
  std::vector<std::optional<size_t>> numbered_;
};

// Returns a flag for each node, or none if the graph does not tell where the subject's array is.
std::vector<bool> nodes_leading_to(const Subject& subject, const ObjectGraph& graph) {
  std::vector<uint32_t> open;
  if (subject.narrowing != nullptr) return {};
  for (const uint64_t address : {subject.host, subject.device}) {
    const auto [first, last] = graph.arrays.equal_range(address);
    std::for_each(first, last, [&open](const auto& entry) { open.push_back(entry.second); });
  }
  std::vector<bool> leads(open.empty() ? 0 : graph.holders.size());
  while (!open.empty()) {
    const uint32_t node = open.back();
    open.pop_back();
    if (leads[node]) continue;
    leads[node] = true;
    open.insert(open.end(), graph.holders[node].begin(), graph.holders[node].end());
  }
  return leads;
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

bool Paths::are_only_variables() const { return std::ranges::all_of(references, is_variable); }

bool Paths::start_outside_packages(std::span<const PythonFrame> frames) const {
  return std::ranges::any_of(references, [frames](const event::Reference& reference) {
    return is_variable(reference) &&
           file_of(frames[reference.index]).find("-packages/") == std::string::npos;
  });
}

uint32_t define_inspection(const Paths& paths, uint32_t stack, bool is_late) {
  const auto id = static_cast<uint32_t>(next_id<event::Inspection>());
  emit(event::Inspection{id, stack, is_late, paths.arrays, paths.references});
  return id;
}

void note_skipped_search() {
  struct Skipped {
    std::atomic<bool> is_recorded{false};
  };
  if (!ProcessLocal<Skipped>::get().is_recorded.exchange(true)) {
    emit(event::Loss{pb::Loss::Kind::SKIPPED_INSPECTION});
  }
}

Paths search(const Subject& subject, ObjectGraph& graph, uint64_t& visits) {
  if (const std::vector<bool> leads = nodes_leading_to(subject, graph); !leads.empty()) {
    const auto is_astray = [&](Object object) {
      const auto node = graph.nodes.find(object);
      return node != graph.nodes.end() && !leads[node->second];
    };
    Paths found = ObjectSearch(subject, is_astray).run(visits);
    // A new array can have the address of one in the graph. The members of a large collection are
    // the ones that last, and the only ones for which the shortcut matters.
    const auto is_in_collection = [](const event::Reference& reference) {
      return reference.holder == pb::Reference::Holder::MODULE ||
             reference.holder_length >= kLargeCollection;
    };
    if (std::ranges::any_of(found.references, is_in_collection)) return found;
  }
  ObjectSearch full(subject, [](Object /*any*/) { return false; });
  Paths found = full.run(visits);
  graph = full.take_graph();
  return found;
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
