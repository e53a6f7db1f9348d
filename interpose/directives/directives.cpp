#include "directives/directives.h"

#include <algorithm>
#include <deque>
#include <map>
#include <string>

#include "linker/real_symbols.h"
#include "origin/modules.h"
#include "record/live_names.h"
#include "record/names.h"

namespace xfertrace::directives {
namespace {

struct Announcement {
  std::string variable;
  std::string file;
  std::string function;
  uint32_t line = 0;

  auto operator<=>(const Announcement&) const = default;
};

struct Directives {
  // The open data regions, outermost first, followed by one slot that other directives reuse.
  std::deque<Execution> executions;
  size_t open_regions = 0;
  Execution* current = nullptr;
  Caller caller;
  // The runtime's function, if the program may have reached it by a tail call. Otherwise null.
  const void* jumped_to = nullptr;
  // What is_in_directive() found for the present call.
  bool is_served = false;
  Announcement announcement;
  std::map<Announcement, uint32_t> announced_ids;
};

// This is a plain thread-local variable, so that a program without directives never has to look up
// `Directives`.
enum class State : uint8_t { kOutside, kCalled, kAnnounced };
thread_local State state = State::kOutside;

Directives& of_this_thread() { return ThreadLocal<Directives>::get(); }

// When a data region ends together with its function, the compiler reaches libgomp by a tail call.
// The saved frame is then that of the function's caller, which may later make the same call again
// for other work. So this also checks that the next frame inward is in libgomp.
bool is_still_called(const void* jumped_to, uintptr_t inside) {
  return jumped_to == nullptr ||
         library_of(reinterpret_cast<void*>(inside)) == library_of(jumped_to);
}

// While a directive waits for its dependences, libgomp runs the program's other tasks, and without
// a device it runs the region itself. The calls that such code makes are not the directive's.
bool has_called_back(std::span<const processor::Registers> inside, uintptr_t caller) {
  const auto modules = loaded_modules();
  const Module* program = modules->find(caller);
  const auto is_programs = [program](const processor::Registers& frame) {
    return program != nullptr && program->range.contains(frame.pc);
  };
  // A runtime's function may itself call one that is hooked.
  return !is_programs(inside.back()) && std::ranges::any_of(inside, is_programs);
}

Execution& next_execution(Caller caller) {
  Directives& mine = of_this_thread();
  state = State::kOutside;
  if (mine.executions.size() == mine.open_regions) mine.executions.emplace_back();
  mine.current = &mine.executions[mine.open_regions];
  mine.caller = caller;
  mine.jumped_to = nullptr;
  mine.is_served = false;
  return *mine.current;
}

uint32_t announced_id(Directives& mine) {
  uint32_t& id = mine.announced_ids[mine.announcement];
  if (id != 0) return id;
  const auto& [variable, file, function, line] = mine.announcement;
  id = static_cast<uint32_t>(next_id<event::Directive>());
  emit_definition(event::Directive{.id = id,
                                   .construct = Construct::ANNOUNCED,
                                   .variable = intern(variable).id,
                                   .file = intern(file).id,
                                   .function = intern(function).id,
                                   .line = line});
  return id;
}

}  // namespace

void begin_directive(Construct construct, const LlvmList& list, Caller caller) {
  next_execution(caller).begin(construct, list);
  state = State::kCalled;
}

void begin_directive(Construct construct, const GccList& list, std::vector<bool>& is_present,
                     Caller caller) {
  next_execution(caller).begin(construct, list, is_present);
  if (construct == Construct::DATA) ++of_this_thread().open_regions;
  state = State::kCalled;
}

void describe_directive() { of_this_thread().current->describe(with_registers(capture_stack())); }

void end_data_region(Caller caller, const void* real) {
  Directives& mine = of_this_thread();
  state = State::kOutside;
  if (mine.open_regions == 0) return;
  mine.current = &mine.executions[--mine.open_regions];
  mine.current->forget_list();
  mine.caller = caller;
  mine.jumped_to = real;
  if (mine.current->is_described()) state = State::kCalled;
}

void begin_announced(std::string_view variable, std::string_view file, std::string_view function,
                     uint32_t line) {
  Announcement& announcement = of_this_thread().announcement;
  announcement.variable = variable;
  announcement.file = file;
  announcement.function = function;
  announcement.line = line;
  state = State::kAnnounced;
}

void end_directive() { state = State::kOutside; }

bool is_in_directive(CallKind kind, KnownStack& stack) {
  if (state != State::kCalled) return state == State::kAnnounced;
  Directives& mine = of_this_thread();
  mine.is_served = false;
  if (kind != CallKind::COPY && kind != CallKind::ALLOCATE) return false;
  const Origin origin = with_registers(stack);
  const auto& frames = origin.backtrace.frames;
  const auto frame = std::ranges::find_if(frames, [&mine](const processor::Registers& registers) {
    return registers.pc == mine.caller.pc && registers.sp == mine.caller.sp;
  });
  if (frame == frames.end() || frame == frames.begin() || mine.current == nullptr ||
      !is_still_called(mine.jumped_to, frame[-1].pc)) {
    state = State::kOutside;
    return false;
  }
  if (has_called_back({frames.begin(), frame}, mine.caller.pc)) return false;
  mine.is_served = true;
  if (!mine.current->is_described()) {
    mine.current->describe(outer_origin(origin, frame - frames.begin()));
  }
  return true;
}

void note_allocation(uintptr_t address, size_t bytes) {
  if (state != State::kCalled) return;
  if (Directives& mine = of_this_thread(); mine.is_served) {
    mine.current->note_allocation(address, bytes);
  }
}

void attribute(event::Copy& copy) {
  if (state == State::kCalled) return of_this_thread().current->attribute(copy);
  copy.directive = announced_id(of_this_thread());
  copy.role = Role::CONTENT;
}

}  // namespace xfertrace::directives
