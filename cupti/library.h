// Loads CUPTI at run time. Linking against it would put our CUPTI library ahead of the one that the
// program ships.
#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

#include <optional>
#include <string>

namespace xfertrace::cupti {

#define XFERTRACE_CUPTI_FUNCTIONS(X)   \
  X(cuptiActivityDisable)              \
  X(cuptiActivityEnable)               \
  X(cuptiActivityFlushAll)             \
  X(cuptiActivityGetNextRecord)        \
  X(cuptiActivityGetNumDroppedRecords) \
  X(cuptiActivityRegisterCallbacks)    \
  X(cuptiEnableCallback)               \
  X(cuptiFinalize)                     \
  X(cuptiGetCallbackName)              \
  X(cuptiGetGraphNodeId)               \
  X(cuptiGetResultString)              \
  X(cuptiGetTimestamp)                 \
  X(cuptiGetVersion)                   \
  X(cuptiSubscribe)                    \
  X(cuptiUnsubscribe)

struct Library {
#define XFERTRACE_MEMBER(name) \
  decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  XFERTRACE_CUPTI_FUNCTIONS(XFERTRACE_MEMBER)
#undef XFERTRACE_MEMBER
  std::string path;
  uint32_t version = 0;

  // Whether this library is too old to know the driver calls that came with the given CUDA version,
  // such as 13020 for CUDA 13.2.
  [[nodiscard]] bool predates(int cuda_version) const;
};

// If the library at `path` cannot be used, this returns nothing and puts the reason in `why_not`.
std::optional<Library> load_library(const std::string& path, std::string& why_not);

}  // namespace xfertrace::cupti
