// Generates a hook's entry points from its signature and its handler. Each entry point finds the
// real function, decides whether to record the call, and then runs the handler.
#pragma once

#include <new>
#include <type_traits>

#include "base/processor.h"
#include "loader/invocation.h"
#include "record/guarded.h"

namespace xfertrace {

// What a hook returns when no loaded library has the real function. A program gets there if it
// tests a weak symbol and finds the recorder's export.
intptr_t result_without_driver(Api api, bool returns_pointer);

template <class Signature>
struct Thunk;

template <class Result, class... Arguments>
struct Thunk<Result (*)(Arguments...)> {
  using Function = Result (*)(Arguments...);
  // A handler may change the arguments before it forwards the call. If it neither forwards the call
  // nor sets a result, the thunk forwards it with the original arguments.
  using Handler = void (*)(Invocation&, Arguments&...);

  template <class Call>
  static intptr_t forward(void* data) {
    const Call& call = *static_cast<Call*>(data);
    if constexpr (std::is_void_v<Result>) {
      call();
      return 0;
    } else if constexpr (std::is_pointer_v<Result>) {
      return reinterpret_cast<intptr_t>(call());
    } else {
      return static_cast<intptr_t>(call());
    }
  }

  static Result typed(intptr_t result) {
    if constexpr (std::is_pointer_v<Result>) {
      return reinterpret_cast<Result>(result);
    } else {
      return static_cast<Result>(result);
    }
  }

  [[gnu::noinline]] static Result run(Arguments... arguments, Hook& hook, size_t route,
                                      const void* caller, Handler handler) {
    const auto real = reinterpret_cast<Function>(hook.target(route, caller));
    if (real == nullptr) return typed(result_without_driver(hook.api(), std::is_pointer_v<Result>));
    if (!hook.is_wanted() || has_given_up.load(std::memory_order_relaxed) ||
        !Invocation::is_new(hook, route)) {
      return real(arguments...);
    }
    // The arguments are captured in lambdas, because a std::tuple for each signature would double
    // the compile time of the hook tables.
    auto call = [real, &arguments...] { return real(arguments...); };
    const auto restore = [arguments...](Arguments&... changed) { ((changed = arguments), ...); };
    Invocation invocation(hook, route, reinterpret_cast<const void*>(real), forward<decltype(call)>,
                          &call);
    try {
      handler(invocation, arguments...);
    } catch (const std::bad_alloc&) {
      give_up_for_lack_of_memory();
    }
    if (!invocation.has_result()) {
      restore(arguments...);
      invocation.forward();
    }
    return typed(invocation.result());
  }

  template <class Row, size_t kRoute>
  static Result enter(Arguments... arguments) {
    // run() would pass the call on too, but this compiles to a jump and leaves the stack alone.
    if (!Row::hook.is_wanted()) {
      if (void* real = Row::hook.known_target(kRoute)) {
        return reinterpret_cast<Function>(real)(arguments...);
      }
    }
    return run(arguments..., Row::hook, kRoute, __builtin_return_address(0),
               Row::template handle<Arguments...>);
  }

  template <class Row>
  static void* entry(size_t route) {
    static constexpr auto kEntries = []<size_t... kRoute>(std::index_sequence<kRoute...>) {
      return std::array<Function, kRoutes>{enter<Row, kRoute>...};
    }(std::make_index_sequence<kRoutes>());
    return reinterpret_cast<void*>(kEntries[route]);
  }
};

}  // namespace xfertrace

// Defines the struct `row`, whose member `hook` is the Hook.
#define XFERTRACE_DEFINE_UNEXPORTED_HOOK(row, api, symbol, name, since, Signature, level, handler) \
  namespace {                                                                                      \
  struct row {                                                                                     \
    template <class... Arguments>                                                                  \
    static void handle(Invocation& invocation, Arguments&... arguments) {                          \
      handler(invocation, arguments...);                                                           \
    }                                                                                              \
    static Hook hook;                                                                              \
  };                                                                                               \
  constinit Hook row::hook{api, symbol, name, since, Thunk<Signature>::entry<row>, Level::level};  \
  }

// The same, and exports `symbol`.
#define XFERTRACE_DEFINE_HOOK(row, api, symbol, name, since, Signature, level, handler)      \
  XFERTRACE_DEFINE_UNEXPORTED_HOOK(row, api, symbol, name, since, Signature, level, handler) \
  namespace {                                                                                \
  [[gnu::used]] const auto row##_export asm("xfertrace_" symbol) =                           \
      Thunk<Signature>::enter<row, 0>;                                                       \
  }                                                                                          \
  XFERTRACE_EXPORT_JUMP(symbol, "xfertrace_" symbol);
