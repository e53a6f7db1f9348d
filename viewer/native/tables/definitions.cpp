#include "tables/definitions.h"

namespace xfertrace::tables {
namespace {

// Programs probe for devices and symbols as a matter of course, so these functions' errors are not
// failures.
constexpr std::array<std::string_view, 4> kProbes{
    "clGetDeviceIDs", "cuModuleGetGlobal", "cuLibraryGetGlobal", "cuMemHostGetDevicePointer"};
// Programs also release things after the driver has shut down, when it no longer names its errors.
constexpr int64_t kCudaErrorDeinitialized = 4;

// The libraries that make copies for compiled programs, by the starts of their files' names.
constexpr auto kFrameworks =
    std::to_array<std::string_view>({"libtorch", "libc10", "libcublas", "libcudnn", "libcusolver",
                                     "libcusparse", "libggml", "libonnxruntime", "libopencv_"});

constexpr auto kNvidiaNames = std::to_array<std::string_view>({"NVIDIA", "Tesla", "Quadro"});

int64_t place_from(const auto& code, const auto& offsets) {
  const auto hash = [](const auto& words) { return static_cast<int64_t>(HashOfWords{}(words)); };
  return hash(std::array{hash(code), hash(offsets)}) | 1;
}

}  // namespace

Definitions::Definitions(const Workspace& workspace, Decoder& decoder)
    : made_memory_(workspace), releases_(workspace) {
  const auto observe = [&decoder](std::string_view table, auto add) {
    decoder.observe(table, [add](const Table& row, int64_t) { add(row); });
  };
  observe("memory", [this](const Table& row) { add_memory(row); });
  observe("releases", [this](const Table& row) {
    using enum pb::Release::Field;
    releases_.add({0, row[memory], {row[time]}});
  });
  observe("streams", [this](const Table& row) {
    using enum pb::Stream::Field;
    streams[row[id]] = {row[device], {row[order]}};
  });
  observe("devices", [this](const Table& row) {
    using enum pb::Device::Field;
    const auto is_named = [&row](std::string_view start) {
      return row.text(name).starts_with(start);
    };
    devices_[row[id]] = {.api = row[api],
                         .is_cuda = row[api] == static_cast<int64_t>(pb::Api::CUDA),
                         .is_nvidia = std::ranges::any_of(kNvidiaNames, is_named),
                         .processors = row[processors]};
    const int64_t first = uuids_.emplace(row.text(uuid), row[id]).first->second;
    if (first != row[id] && !row.text(uuid).empty()) same_devices_[row[id]] = first;
  });
  observe("processes", [this](const Table& row) {
    pid_ = row[pb::Process::Field::pid];
    measures_overhead = row[pb::Process::Field::measures_overhead] != 0;
    if (row[pb::Process::Field::is_armed] != 0) windows.arm();
  });
  observe("windows", [this](const Table& row) {
    windows.add(row[pb::Window::Field::start], row[pb::Window::Field::finish]);
  });
  observe("threads", [this](const Table& row) {
    threads_[row[pb::Thread::Field::system_id]] = row[pb::Thread::Field::id];
  });
  observe("strings", [this](const Table& row) {
    using enum pb::String::Field;
    const std::string_view name = row.text(text);
    if (name == "clEnqueueBarrierWithWaitList") barrier_names.insert(row[id]);
    if (std::ranges::count(kProbes, name) > 0) probe_names_.insert(row[id]);
  });
  observe("pointer_searches", [this](const Table& row) {
    using enum pb::PointerSearch::Field;
    if (row[call] == 0) return;
    searchers_.add(row[call]);
    searches.emplace(row[call], row[item]);
    if (row[block_bytes] != 0) heap_blocks[{row[call], row[value]}] = row[block_bytes];
  });
  observe("modules", [this](const Table& row) {
    using enum pb::Module::Field;
    const std::string_view name = row.text(path).substr(row.text(path).rfind('/') + 1);
    const auto is_prefix = [name](std::string_view start) { return name.starts_with(start); };
    is_framework_[row[id]] = std::ranges::any_of(kFrameworks, is_prefix);
  });
  observe("stacks", [this](const Table& row) { add_stack(row); });
  observe("file_mappings", [this](const Table& row) {
    using enum pb::FileMapping::Field;
    const int64_t first = mapped_paths_.emplace(row.text(path), row[id]).first->second;
    file_mappings[row[id]] = {first, row[offset] - row[address]};
  });
  observe("timing_spans", [this](const Table& row) {
    using Field = pb::TimingSpan::Field;
    using enum pb::TimingSpan::Mode;
    const auto mode = static_cast<pb::TimingSpan::Mode>(row[Field::mode]);
    // Another thread can end a sample during a call, so even there a missing time is no loss.
    const bool samples = mode == SAMPLED || mode == SAMPLE || mode == BETWEEN_SAMPLES;
    spans_[{row[Field::api], row[Field::time]}] = samples;
    if (mode != SAMPLE && mode != BETWEEN_SAMPLES) span_starts_.insert(row[Field::time]);
    has_sampling = has_sampling || samples;
  });
}

void Definitions::add_stack(const Table& row) {
  using enum pb::Stack::Field;
  const std::span code = row.list(python_code);
  if (const std::span at = row.list(python_instructions); !code.empty() && !at.empty()) {
    places_[row[id]] = place_from(code, at);
    return;
  }
  const std::span all = row.list(modules);
  const std::span offsets = row.list(addresses);
  if (all.size() != offsets.size()) return;
  const auto is_known = [this](int64_t own) { return own == 0 || is_framework_.contains(own); };
  if (std::ranges::all_of(all, is_known)) return add_place(row[id], all, offsets);
  early_stacks_.push_back({row[id], {all.begin(), all.end()}, {offsets.begin(), offsets.end()}});
}

void Definitions::add_place(int64_t stack, std::span<const int64_t> modules,
                            std::span<const int64_t> addresses) {
  const auto is_framework = [this](int64_t module) {
    return is_framework_.contains(module) && is_framework_[module];
  };
  const auto framework = std::ranges::find_if(modules, is_framework);
  const size_t caller = std::find_if_not(framework, modules.end(), is_framework) - modules.begin();
  if (caller < modules.size()) {
    places_[stack] = place_from(modules.subspan(caller), addresses.subspan(caller));
  }
}

void Definitions::end_of_file() {
  windows.end_of_file();
  for (const Stack& stack : std::exchange(early_stacks_, {})) {
    add_place(stack.id, stack.modules, stack.addresses);
  }
}

void Definitions::add_memory(const Table& row) {
  using enum pb::Memory::Field;
  if (row[call] == 0) return;
  ++made_count_;
  makers_.add(row[call]);
  // A copy's address in an object is an offset already.
  const bool is_object = row[kind] == static_cast<int64_t>(pb::Memory::Kind::OBJECT);
  made_memory_.add({row[call], row[id], {is_object ? 0 : row[address]}});
  if (row[kind] == static_cast<int64_t>(pb::Memory::Kind::GLOBAL)) {
    globals[row[id]] = {row[name], row[address], row[address] + std::max<int64_t>(row[bytes], 1)};
  }
}

bool Definitions::is_failure(const Call& call) const {
  return call.result != 0 && call.result != kCudaErrorDeinitialized &&
         !probe_names_.contains(call.function);
}

int64_t Definitions::references_to(const Call& call) {
  int64_t count = searches_of(call);
  visit_made_memory(call, [&count](int64_t, int64_t) { ++count; });
  return count;
}

bool Definitions::is_sampling(const Call& call) const {
  const Device* const device = has_sampling ? device_of(call) : nullptr;
  if (device == nullptr) return false;
  // The first span is written during the first call, and holds for that too.
  auto span = spans_.upper_bound({device->api, call.start});
  if (span != spans_.begin() && std::prev(span)->first.first == device->api) --span;
  return span != spans_.end() && span->first.first == device->api && span->second;
}

}  // namespace xfertrace::tables
