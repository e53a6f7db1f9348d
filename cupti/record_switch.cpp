#include "record_switch.h"

#include <algorithm>

#include "base/uncancellable.h"

namespace xfertrace::cupti {

std::vector<CUpti_CallbackId> callbacks_for(const Library& library,
                                            std::initializer_list<std::string_view> prefixes) {
  constexpr CUpti_CallbackId kMostIds = 2048;
  std::vector<CUpti_CallbackId> ids;
  for (CUpti_CallbackId id = 1; id < kMostIds; ++id) {
    const char* name = nullptr;
    const CUptiResult result = library.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name);
    if (result != CUPTI_SUCCESS || name == nullptr) continue;
    const auto matches = [name](std::string_view prefix) {
      return std::string_view(name).starts_with(prefix);
    };
    if (std::ranges::any_of(prefixes, matches)) ids.push_back(id);
  }
  return ids;
}

void RecordSwitch::attach(const Library& library, CUpti_SubscriberHandle subscriber, Kinds kinds,
                          std::vector<CUpti_CallbackId> callbacks) {
  const std::lock_guard lock(mutex_);
  library_ = &library;
  subscriber_ = subscriber;
  kinds_ = kinds;
  callbacks_ = std::move(callbacks);
  is_on_ = false;
}

CUptiResult RecordSwitch::try_out() {
  const std::lock_guard lock(mutex_);
  const CUptiResult result = turn_on();
  is_on_ = true;
  return result;
}

void RecordSwitch::detach() {
  const std::lock_guard lock(mutex_);
  if (library_ != nullptr) turn_off();
  library_ = nullptr;
}

// Returns whether it turned the records off.
bool RecordSwitch::follow_holders() {
  const Uncancellable uncancellable;
  const std::lock_guard lock(mutex_);
  if (library_ == nullptr) return false;
  // The flag is cleared before the count is read. A thread that asks for records after this point
  // sees the cleared flag, waits for the lock, and turns them on again.
  const bool was_on = is_on_.exchange(false);
  const bool is_wanted = holders_ > 0;
  if (is_wanted && !was_on) turn_on();
  if (was_on && !is_wanted) turn_off();
  is_on_ = is_wanted;
  return was_on && !is_wanted;
}

// The callbacks go on first and off last, so that no record is made for a call whose id is unknown.
CUptiResult RecordSwitch::turn_on() {
  enable_callbacks(true);
  CUptiResult result = CUPTI_SUCCESS;
  for (const CUpti_ActivityKind kind : kinds_) {
    if (result == CUPTI_SUCCESS) result = library_->cuptiActivityEnable(kind);
  }
  return result;
}

void RecordSwitch::turn_off() {
  for (const CUpti_ActivityKind kind : kinds_) library_->cuptiActivityDisable(kind);
  enable_callbacks(false);
}

void RecordSwitch::enable_callbacks(bool is_enabled) {
  for (const CUpti_CallbackId id : callbacks_) {
    library_->cuptiEnableCallback(is_enabled ? 1 : 0, subscriber_, CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
}

}  // namespace xfertrace::cupti
