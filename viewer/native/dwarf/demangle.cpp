#include "dwarf/demangle.h"

#include <csetjmp>
#include <string_view>

// This is the function behind __cxa_demangle. It allocates nothing on the heap, so it is safe to
// leave by longjmp when the output grows too long.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int __gcclibcxx_demangle_callback(const char* name,
                                             void (*write)(const char*, size_t, void*), void* out);

namespace xfertrace {
namespace {

// A mangled name can refer to its own parts, so that 300 bytes stand for terabytes.
constexpr size_t kLongestName = size_t{256} << 10U;

struct Output {
  std::string text;
  std::jmp_buf give_up;
};

void append(const char* part, size_t size, void* opaque) {
  auto& output = *static_cast<Output*>(opaque);
  if (output.text.size() + size > kLongestName) std::longjmp(output.give_up, 1);
  output.text.append(part, size);
}

bool demangle_into(Output& output, const char* name) {
  if (setjmp(output.give_up) != 0) return false;
  return __gcclibcxx_demangle_callback(name, append, &output) == 0;
}

}  // namespace

std::string demangled(const char* name) {
  Output output{};
  return std::string_view(name).starts_with("_Z") && demangle_into(output, name) ? output.text
                                                                                 : name;
}

}  // namespace xfertrace
