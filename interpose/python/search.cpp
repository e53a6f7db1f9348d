#include "python/search.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <set>
#include <unordered_set>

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
    const PythonFrame& own = subject_.frames[frame];
    if (own.address == 0) return;
    add_variables(frame, next_variable);
    const bool is_new = namespaces_.insert(globals_of(own)).second;
    if (is_new && subject_.has_all_globals && is_outside_packages(own)) {
      add_variables(frame, next_of_all_globals);
    }
  }

  void add_variables(size_t frame, decltype(&next_variable) next) {
    Cursor cursor;
    while (const auto variable = next(subject_.frames[frame], cursor)) {
      ++visits_;
      if (variable->name.empty()) continue;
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
      if (member == nullptr || namespaces_.contains(member) || is_skipped_(member)) continue;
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
  // The frames' globals. They are variables, and not the members of a notebook's shell.
  std::unordered_set<Object> namespaces_;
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

}  // namespace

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

}  // namespace xfertrace::python
