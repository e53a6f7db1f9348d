// Loading CUPTI. Linking it would put our copy ahead of the one that the program ships.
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

  // Whether it is older than the driver calls that came with that version of CUDA, such as 13020.
  [[nodiscard]] bool predates(int cuda_version) const;
};

// If that copy is of no use, `why_not` says what is wrong with it.
std::optional<Library> load_library(const std::string& path, std::string& why_not);

}  // namespace xfertrace::cupti
