// The recorder's x86-64 assembly, opcodes, register numbers and ELF constants. A port to another
// processor replaces this file. It must also review origin/, where the unwinder expects return
// addresses on the stack and the pointer search expects user addresses of 47 bits. The recorder as
// a whole assumes a 64-bit, little-endian machine.
#pragma once

#include <elf.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#if !defined(__x86_64__)
#error "xfertrace supports x86-64 only"
#endif

namespace xfertrace::processor {

inline constexpr uint32_t kMachine = EM_X86_64;

inline constexpr uint32_t kGlobalDataRelocation = R_X86_64_GLOB_DAT;
inline constexpr uint32_t kJumpSlotRelocation = R_X86_64_JUMP_SLOT;

// The symbol version of dlsym that every glibc for this processor provides.
inline constexpr const char* kOldestGlibcVersion = "GLIBC_2.2.5";

// DWARF register numbers.
inline constexpr unsigned kFramePointer = 6;
inline constexpr unsigned kStackPointer = 7;
inline constexpr unsigned kReturnAddress = 16;
inline constexpr std::array<unsigned, 6> kCalleeSaved = {kFramePointer, 3, 12, 13, 14, 15};

struct Registers {
  uintptr_t pc;
  uintptr_t sp;
  std::array<uintptr_t, kCalleeSaved.size()> saved;  // in the order of kCalleeSaved
};

[[gnu::always_inline]] inline void capture(Registers& registers) {
  asm volatile(
      "mov %%rsp, 8(%0)\n mov %%rbp, 16(%0)\n mov %%rbx, 24(%0)\n mov %%r12, 32(%0)\n"
      "mov %%r13, 40(%0)\n mov %%r14, 48(%0)\n mov %%r15, 56(%0)\n"
      "lea 0(%%rip), %%rax\n mov %%rax, 0(%0)"
      :
      : "D"(&registers)
      : "rax", "memory");
}

// What XFERTRACE_EXPORT_OBSERVED leaves on the stack, with the caller's return address above it.
struct ObservedCall {
  std::array<uintptr_t, 6> arguments;
  uintptr_t vector_count;  // of a variadic call
  uintptr_t return_address;

  [[nodiscard]] uintptr_t callers_sp() const { return reinterpret_cast<uintptr_t>(this + 1); }

  // Arguments that do not fit in registers are on the caller's stack.
  [[nodiscard]] uintptr_t argument(size_t index) const {
    if (index < arguments.size()) return arguments[index];
    return reinterpret_cast<const uintptr_t*>(callers_sp())[index - arguments.size()];
  }
};

// Stores `value` with a single instruction, after all earlier stores. A process that is killed
// therefore leaves either the old value or the new one, never a mixture. `at` need not be aligned.
template <class Word>
void publish(char* at, Word value) {  // NOLINT(readability-non-const-parameter): the asm writes it
  asm volatile("mov %1, (%0)" : : "r"(at), "r"(value) : "memory");
}

// Whether the code has a direct call of, or jump to, an address for which `is_target` is true. It
// does not know where instructions start, so other bytes may happen to look like one.
bool may_branch_to(std::span<const char> code, const auto& is_target) {
  constexpr size_t kLength = 5;
  for (; code.size() >= kLength; code = code.subspan(1)) {
    if (code[0] != '\xE8' && code[0] != '\xE9') continue;
    int32_t distance = 0;
    std::memcpy(&distance, &code[1], sizeof distance);
    const uintptr_t next = reinterpret_cast<uintptr_t>(code.data()) + kLength;
    if (is_target(next + static_cast<uintptr_t>(distance))) return true;
  }
  return false;
}

}  // namespace xfertrace::processor

#define XFERTRACE_ASM_FUNCTION(symbol, body)                                                    \
  asm(".pushsection .text\n.globl " symbol "\n.type " symbol ", @function\n.p2align 4\n" symbol \
      ":\n.cfi_startproc\nendbr64\n" body "\n.cfi_endproc\n.size " symbol ", .-" symbol         \
      "\n.popsection")

// Exports `symbol` as a jump through the hidden variable `pointer`, whatever its signature.
#define XFERTRACE_EXPORT_JUMP(symbol, pointer) \
  XFERTRACE_ASM_FUNCTION(symbol, "jmp *" pointer "(%rip)")

// Exports a two-argument function `symbol` that calls `router(first, second, caller)` and then
// jumps to the address that the router returns. Since it jumps, the target sees the original
// caller's return address, which dlopen and dlsym depend on.
#define XFERTRACE_EXPORT_ROUTED(symbol, router)                                \
  XFERTRACE_ASM_FUNCTION(symbol,                                               \
                         "mov (%rsp), %rdx\n"                                  \
                         "sub $24, %rsp\n.cfi_adjust_cfa_offset 24\n"          \
                         "mov %rdi, (%rsp)\n mov %rsi, 8(%rsp)\n call " router \
                         "\n mov (%rsp), %rdi\n mov 8(%rsp), %rsi\n"           \
                         "add $24, %rsp\n.cfi_adjust_cfa_offset -24\n jmp *%rax")

// Exports a function `symbol` that takes any number of integers and pointers. It passes its
// arguments to `observer(const ObservedCall&)`, and then jumps, with the arguments unchanged, to
// the address that the observer returns.
#define XFERTRACE_EXPORT_OBSERVED(symbol, observer)                                     \
  XFERTRACE_ASM_FUNCTION(symbol,                                                        \
                         "sub $56, %rsp\n.cfi_adjust_cfa_offset 56\n"                   \
                         "mov %rdi, (%rsp)\n mov %rsi, 8(%rsp)\n mov %rdx, 16(%rsp)\n"  \
                         "mov %rcx, 24(%rsp)\n mov %r8, 32(%rsp)\n mov %r9, 40(%rsp)\n" \
                         "mov %rax, 48(%rsp)\n mov %rsp, %rdi\n call " observer         \
                         "\n mov %rax, %r11\n mov 48(%rsp), %rax\n"                     \
                         "mov (%rsp), %rdi\n mov 8(%rsp), %rsi\n mov 16(%rsp), %rdx\n"  \
                         "mov 24(%rsp), %rcx\n mov 32(%rsp), %r8\n mov 40(%rsp), %r9\n" \
                         "add $56, %rsp\n.cfi_adjust_cfa_offset -56\n jmp *%r11")
