// The functions by which the recorder detects a Python. STAND_IN_PYTHON gives the version. Every
// word of the thread state points to zeroed memory, which matches no CPython's frame layout.
#include <array>
#include <cstdlib>

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier,cert-dcl*)
extern "C" {

const char* Py_GetVersion() { return std::getenv("STAND_IN_PYTHON"); }

int Py_IsInitialized() { return std::getenv("STAND_IN_PYTHON_UNUSED") == nullptr ? 1 : 0; }

void* PyGILState_GetThisThreadState() {
  static std::array<void*, 64> frame{};
  static std::array<void*, 64> state{};
  state.fill(frame.data());
  return state.data();
}

#ifdef MARK
// A function that only one kind of interpreter has. The recorder must not call it.
void MARK() { std::abort(); }
#endif
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier,cert-dcl*)
