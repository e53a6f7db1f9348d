#include "origin/python_stack.h"

#include <atomic>
#include <bit>
#include <cstring>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/hash.h"
#include "base/safe_read.h"
#include "base/utf8.h"
#include "origin/python_interpreter.h"
#include "record/live_names.h"
#include "record/settings.h"

namespace xfertrace {
namespace {

// Reads a value from the interpreter's memory. Until the layout is verified, it reads through the
// kernel, and gives 0 for a bad address.
template <class Value = uintptr_t>
Value load(uintptr_t address, bool is_layout_verified = true) {
  uintptr_t word = 0;
  if (!is_layout_verified) safe_read(address, {&word, 1});
  Value value{};
  std::memcpy(&value, is_layout_verified ? reinterpret_cast<const void*>(address) : &word,
              sizeof value);
  return value;
}

std::string text_of(uintptr_t string, const PythonLayout& layout) {
  const auto state = load<uint32_t>(string + layout.string_state);
  const unsigned width = (state & layout.kind_bits) >> std::countr_zero(layout.kind_bits);
  const bool is_compact = (state & layout.compact_bit) != 0;
  const bool is_ascii = (state & layout.ascii_bit) != 0;
  const auto* start =
      reinterpret_cast<const char*>(string + (is_ascii ? layout.ascii_text : layout.other_text));
  std::string text;
  for (size_t i = 0; is_compact && width <= 4 && i < load(string + layout.string_length); ++i) {
    uint32_t point = 0;
    std::memcpy(&point, start + i * width, width);
    append_utf8(text, point);
  }
  return text;
}

[[gnu::always_inline]] inline PythonFrame frame_at(uintptr_t frame, uintptr_t code,
                                                   const PythonLayout& layout,
                                                   bool is_layout_verified) {
  const uintptr_t table = load(code + layout.code_line_table, is_layout_verified);
  const size_t table_size = load(table + layout.bytes_length, is_layout_verified);
  const uint64_t line = load<uint32_t>(code + layout.code_first_line, is_layout_verified);
  const uintptr_t file = load(code + layout.code_file, is_layout_verified);
  uint64_t key = mix(mix(mix(code, line << 32U | table_size), table), file);
  if (table_size >= sizeof key)
    key = mix(key, load(table + layout.bytes_text + table_size - sizeof key, is_layout_verified));
  const uintptr_t at = frame + layout.frame_instruction;
  const uintptr_t instruction =
      layout.code_instructions == PythonLayout::kNone
          ? 2 * uintptr_t{load<uint32_t>(at, is_layout_verified)}
          : load(at, is_layout_verified) - code - layout.code_instructions;
  return {code, key, static_cast<uint32_t>(instruction), frame};
}

// Returns nothing if a frame has no code object where the layout says.
template <bool kIsLayoutVerified>
std::optional<std::span<const PythonFrame>> read_frames(const PythonInterpreter& python,
                                                        uintptr_t thread,
                                                        std::span<PythonFrame> frames) {
  const PythonLayout layout = *python.layout;
  const auto follow = [](uintptr_t object, uint16_t offset) {
    return object == 0 || offset == PythonLayout::kNone ? object
                                                        : load(object + offset, kIsLayoutVerified);
  };
  size_t count = 0;
  uintptr_t frame = follow(follow(thread, layout.thread_frame), layout.cframe_frame);
  for (size_t steps = 0; frame != 0 && count < frames.size() && steps < 4 * frames.size();
       frame = load(frame + layout.frame_previous, kIsLayoutVerified), ++steps) {
    const bool has_owner = layout.frame_owner != PythonLayout::kNone;
    if (has_owner &&
        load<uint8_t>(frame + layout.frame_owner, kIsLayoutVerified) >= layout.first_shim_owner)
      continue;
    const uintptr_t code =
        load(frame + layout.frame_code, kIsLayoutVerified) & ~uintptr_t{layout.frame_tags};
    if (code == 0 || load(code + layout.object_type, kIsLayoutVerified) != python.code_type) {
      return std::nullopt;
    }
    frames[count++] = frame_at(frame, code, layout, kIsLayoutVerified);
  }
  return frames.first(count);
}

void record_why_unread(const PythonInterpreter& python) {
  struct Reason {
    std::atomic<bool> is_recorded{false};
  };
  if (!ProcessLocal<Reason>::get().is_recorded.exchange(true))
    emit(event::Loss{.kind = pb::Loss::Kind::PYTHON_FRAMES, .detail = python.problem});
}

struct Codes {
  std::mutex mutex;
  std::unordered_map<uint64_t, uint32_t> ids;
};

}  // namespace

std::span<const PythonFrame> PythonStack::capture(uintptr_t thread) {
  PythonInterpreter& python = python_interpreter();
  if (!python.is_present()) return {};
  // An interpreter that is shutting down frees the frames of its other threads.
  if (python.is_initialized != nullptr && python.is_initialized() == 0) return {};
  if (python.layout == nullptr || python.is_layout_wrong) [[unlikely]] {
    record_why_unread(python);
    return {};
  }
  if (thread == 0) thread = python.this_thread();
  // This runs for each frame of each call, so the usual case is compiled without the checked reads.
  if (python.is_layout_verified) [[likely]] {
    return read_frames<true>(python, thread, frames_).value_or(std::span<const PythonFrame>());
  }
  const auto frames = read_frames<false>(python, thread, frames_);
  if (!frames) {
    python.is_layout_wrong = true;
    record_why_unread(python);
    return {};
  }
  if (!frames->empty()) python.is_layout_verified = true;
  return *frames;
}

uint64_t place_of(std::span<const PythonFrame> frames) {
  uint64_t hash = 0;
  for (const PythonFrame& frame : frames) hash = mix(hash, frame.code_key + frame.instruction);
  return hash;
}

std::string file_of(const PythonFrame& frame) {
  const PythonLayout& layout = *python_interpreter().layout;
  return text_of(load(frame.code + layout.code_file), layout);
}

uint32_t define_python_code(const PythonFrame& frame) {
  Codes& codes = ProcessLocal<Codes>::get();
  const std::lock_guard lock(codes.mutex);
  const auto [entry, is_new] = codes.ids.try_emplace(frame.code_key, codes.ids.size() + 1);
  if (!is_new) return entry->second;

  const PythonLayout& layout = *python_interpreter().layout;
  const uintptr_t table = load(frame.code + layout.code_line_table);
  event::PythonCode code{.id = entry->second,
                         .file = file_of(frame),
                         .function = text_of(load(frame.code + layout.code_name), layout),
                         .first_line = load<uint32_t>(frame.code + layout.code_first_line),
                         .line_table = {reinterpret_cast<const char*>(table + layout.bytes_text),
                                        load(table + layout.bytes_length)},
                         .minor_version = layout.minor_version};
  if (!code.file.starts_with('/') && !code.file.starts_with('<')) {
    code.file.insert(0, settings().start_directory + "/");
  }
  emit_definition(code);
  return code.id;
}

}  // namespace xfertrace
