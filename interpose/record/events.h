// The records of proto/trace.proto as the hooks fill them in: absolute values, not deltas.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "trace_fields.h"

namespace xfertrace {

using Api = pb::Api;
using CallKind = pb::Call::Kind;
using Direction = pb::Copy::Direction;
using HostMemory = pb::Copy::HostMemory;
using MemoryKind = pb::Memory::Kind;
using Triple = std::array<uint64_t, 3>;

// A string that is defined in the trace.
struct Name {
  uint32_t id = 0;
  const char* text = "?";
};

// How long a non-blocking copy uses its host memory. With kUsual the API's rule applies: until the
// device has finished the copy, except that CUDA is done with pageable memory when the call
// returns. The other two values override that rule.
enum class HostUse : uint8_t { kUsual, kDuringCall, kAfterReturn };

struct DeviceId {
  uint32_t id = 0;
  uint32_t ordinal = 0;
};

namespace event {

// One side of a copy.
struct Side {
  uint64_t address = 0;
  uint64_t memory = 0;
  uint64_t pitch = 0;
  uint64_t slice_pitch = 0;
  Triple origin{};
  uint32_t device = 0;
  // The pointer or handle as the program passed it, to look for among its variables.
  uint64_t argument = 0;
  uint32_t label = 0;
};

struct Copy {
  Direction direction{};
  HostMemory host_memory{};
  uint64_t bytes = 0;
  Side source{};
  Side target{};
  Triple shape{};  // width in bytes, height and depth; zeros for a plain range
  pb::Copy::Cause cause{};
  bool needless = false;
  uint64_t graph_node = 0;
  uint32_t node_stack = 0;
  uint32_t directive = 0;
  pb::Copy::Role role{};
  std::span<const uint64_t> items{};
  uint32_t file_mapping = 0;
  // Recorded as a PendingCopy, and only with --check.
  HostUse host_use{};
};

struct Call {
  CallKind kind{};
  uint32_t stream = 0;
  DeviceId device{};
  bool blocking = false;
  std::span<const Copy> copies{};
  Name kernel{};
  uint64_t bytes = 0;
  uint64_t address = 0;
  std::span<const uint64_t> awaits{};
  uint64_t flags = 0;
  // For notify lines only.
  Triple grid{};
  Triple block{};
  // TracedCall fills in the rest.
  uint64_t time = 0;
  uint32_t function = 0;
  uint32_t stack = 0;
  uint32_t thread = 0;
  uint32_t range = 0;
};

struct Directive {
  uint32_t id = 0;
  pb::Directive::Construct construct{};
  uint32_t stack = 0;
  std::vector<uint64_t> item_traits{};
  uint32_t variable = 0;
  uint32_t file = 0;
  uint32_t function = 0;
  uint32_t line = 0;
  bool is_openmp = false;
  std::vector<uint64_t> item_names{};
  std::vector<uint64_t> unsorted_items{};
};

struct FileMapping {
  uint32_t id = 0;
  std::string path{};
  uint64_t address = 0;
  uint64_t bytes = 0;
  uint64_t offset = 0;
};

struct Range {
  uint32_t name = 0;
  uint32_t thread = 0;
  uint64_t start = 0;
  uint64_t duration = 0;
};

struct Usage {
  bool counted = false;
  uint64_t minor_faults = 0;
  uint64_t major_faults = 0;
  uint64_t voluntary_switches = 0;
  uint64_t involuntary_switches = 0;
  uint64_t processor_time = 0;
};

struct Return {
  int32_t result = 0;
  uint32_t error = 0;
  uint64_t correlation = 0;
  uint64_t event = 0;
  uint64_t address = 0;
  // TracedCall fills in the rest.
  uint64_t call = 0;
  uint64_t duration = 0;
  uint64_t delay = 0;
  Usage usage{};
  uint64_t hash = 0;
  uint32_t host_node_plus_one = 0;
  uint64_t overhead = 0;
  uint64_t asleep = 0;
};

struct Comparison {
  uint64_t call = 0;
  uint64_t earlier = 0;
  uint32_t changed_samples = 0;
  uint32_t changed_lines_plus_one = 0;
  bool is_zero = false;
  bool is_read_in_full = false;
};

struct EventChange {
  uint64_t event = 0;
  bool is_retained = false;
  uint64_t time = now();
};

struct HostRelease {
  uint64_t time = 0;
  uint32_t function = 0;
  uint32_t stack = 0;
  uint64_t address = 0;
  uint64_t bytes = 0;
  uint64_t memory = 0;
};

struct PendingCopy {
  uint64_t call = 0;
  uint64_t address = 0;
};

struct Staging {
  uint64_t call = 0;
  pb::Staging::Kind kind{};
  uint64_t time = 0;
  uint64_t duration = 0;
  uint64_t bytes = 0;
  uint64_t address = 0;
  uint64_t memory = 0;
  HostMemory host_memory{};
  uint64_t segments = 0;
  uint32_t label = 0;
  uint32_t stack = 0;
  uint32_t search = 0;
  bool is_estimate = false;
  bool is_tentative = false;
  uint64_t extent = 0;
};

struct PythonArray {
  bool has_shape = false;
  std::vector<uint64_t> shape{};
  std::string dtype{};
  bool is_whole = false;
  bool is_on_device = false;
  bool is_converted = false;
  uint64_t segments = 0;
  bool is_uniform = false;
};

struct Reference {
  pb::Reference::Kind kind{};
  std::string name{};
  int64_t index = 0;
  uint32_t target = 0;
  pb::Reference::Holder holder{};
  uint32_t holder_length = 0;
  std::string holder_class{};
};

struct Inspection {
  uint32_t id = 0;
  uint32_t stack = 0;
  bool is_late = false;
  std::vector<PythonArray> arrays{};
  std::vector<Reference> references{};
};

struct InspectedCall {
  uint64_t call = 0;
  uint32_t inspection = 0;
  uint32_t receiver = 0;
};

struct LinkSample {
  uint32_t device = 0;
  uint64_t time = 0;
  uint32_t generation = 0;
  uint32_t width = 0;
  uint32_t best_generation = 0;
  uint32_t best_width = 0;
  uint32_t node_plus_one = 0;
};

struct DeviceWork {
  pb::DeviceWork::Kind kind{};
  uint64_t correlation = 0;
  uint64_t start = 0;  // 0: untimed
  uint64_t duration = 0;
  Direction direction{};
  uint64_t bytes = 0;
  uint64_t graph_node = 0;
  uint32_t kernel = 0;
  int32_t result = 0;
  uint32_t error = 0;
  uint64_t blocks = 0;
};

struct Memory {
  MemoryKind kind{};
  uint64_t address = 0;
  uint64_t bytes = 0;
  uint32_t device = 0;
  uint64_t parent = 0;
  uint64_t offset = 0;
  uint64_t host_address = 0;
  uint32_t name = 0;
  bool is_managed = false;
  uint64_t id = 0;
  uint64_t call = 0;
};

struct Release {
  uint64_t memory = 0;
  uint64_t time = 0;
};

struct Stack {
  uint32_t id = 0;
  std::vector<uint64_t> modules{};
  std::vector<uint64_t> addresses{};
  bool truncated = false;
  std::vector<uint64_t> python_code{};
  std::vector<uint64_t> python_instructions{};
};

struct PythonCode {
  uint32_t id = 0;
  std::string file{};
  std::string function{};
  uint32_t first_line = 0;
  std::string_view line_table{};
  uint32_t minor_version = 0;
};

struct String {
  uint32_t id = 0;
  std::string_view text{};
  // Whether this is a label or the name of a range. It is not written to the trace, and only sets
  // the record's priority in the backlog.
  bool is_named_by_program = false;
  pb::String::Origin origin{};
};

struct Stall {
  uint32_t thread = 0;
  uint64_t time = 0;
  uint64_t duration = 0;
  pb::Stall::Reason reason{};
};

struct Sighting {
  pb::Sighting::Place place{};
  uint32_t frame = 0;
  uint32_t module = 0;
  int64_t offset = 0;
  std::vector<uint64_t> hops{};
  std::vector<uint64_t> bounds{};
  bool is_address = false;
};

struct FrameAnchor {
  uint32_t frame = 0;
  uint32_t dwarf_register = 0;
  uint64_t depth = 0;
};

struct PointerSearch {
  uint64_t call = 0;
  uint32_t stack = 0;
  pb::PointerSearch::Side side{};
  uint64_t value = 0;
  uint32_t directive = 0;
  uint32_t item = 0;
  uint32_t staging = 0;
  uint64_t block_bytes = 0;
  // Not recorded: how much memory at `value` is about to be copied.
  uint64_t copied_bytes = 0;
  std::vector<FrameAnchor> frame_anchors{};
  std::vector<Sighting> sightings{};
};

struct Process {
  uint32_t pid = 0;
  uint32_t parent_pid = 0;
  std::string host{};
  std::string arguments{};
  std::string directory{};
  std::string job{};
  uint32_t rank_plus_one = 0;
  uint32_t rank_count = 0;
  std::string launch{};
  std::string task{};
  std::string process_group{};
  pb::Process::JobSource job_source{};
  bool is_child_with_default_output = false;
  uint64_t start_time = 0;
  bool buffered = false;
  bool hashes = false;
  bool checks = false;
  bool inspects = false;
  bool compares = false;
  bool is_armed = false;
  std::string job_switch{};
  std::string window_settings{};
};

struct Window {
  uint64_t start = 0;
  uint64_t finish = 0;
};

struct Thread {
  uint32_t id = 0;
  uint32_t system_id = 0;
  std::string_view name{};
};

struct Module {
  uint32_t id = 0;
  std::string path{};
  std::string build_id{};
  uint64_t bias = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t time = 0;
  bool is_program = false;
  uint64_t file_size = 0;
  uint64_t modified = 0;
};

struct ModuleUnload {
  uint32_t module = 0;
  uint64_t time = 0;
};

struct Device {
  DeviceId id{};
  Api api{};
  std::string name{};
  std::string uuid{};
  uint64_t memory_bytes = 0;
  bool shares_host_memory = false;
  uint64_t largest_allocation = 0;
  uint32_t processors = 0;
};

struct Stream {
  uint32_t id = 0;
  uint64_t handle = 0;
  uint32_t device = 0;
  pb::Stream::Order order{};
  uint32_t thread = 0;
};

struct ClockAnchor {
  uint64_t time = 0;
  uint64_t wall_time = 0;

  static ClockAnchor at_present() { return {now(), read_clock(CLOCK_REALTIME)}; }
};

struct TimingSpan {
  Api api{};
  pb::TimingSpan::Mode mode{};
  std::string detail{};
  uint64_t time = now();
};

struct Loss {
  pb::Loss::Kind kind{};
  uint64_t count = 1;
  std::string detail{};
  uint64_t time = now();
};

}  // namespace event
}  // namespace xfertrace
