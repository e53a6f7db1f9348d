#include "pjrt/hooks.h"

#include <atomic>
#include <cstring>

#include "base/range_map.h"
#include "linker/real_symbols.h"
#include "origin/python_interpreter.h"
#include "pjrt/api.h"
#include "pjrt/transfers.h"
#include "record/guarded.h"
#include "record/settings.h"
#include "record/window.h"

namespace xfertrace::pjrt {
namespace {

// The oldest version whose header api.h was compared with. It dates from June 2024.
constexpr int kLeastMinorVersion = 54;

using EntryPoint = const Table* (*)();

// One plugin drives all of a process's NVIDIA GPUs.
constinit std::atomic<EntryPoint> real_entry_point{nullptr};
constinit std::atomic<const Table*> real_table{nullptr}, own_table{nullptr};

void* call_plugin(Entry entry, void* arguments) {
  return reinterpret_cast<const Function*>(real_table.load() +
                                           1)[static_cast<size_t>(entry)](arguments);
}

void destroy_error(void* error) {
  DestroyErrorArguments arguments{{sizeof arguments, nullptr}, error};
  if (error != nullptr) call_plugin(Entry::kDestroyError, &arguments);
}

uint64_t request_upload_of(const BufferFromHostBufferArguments& given) {
  const auto type = static_cast<size_t>(given.type);
  const int64_t item_size = type < kItemSizes.size() ? kItemSizes[type] : 0;
  if (item_size == 0 || (given.stride_count != 0 && given.stride_count != given.axes)) return 0;
  std::vector<int64_t> strides(given.strides, given.strides + given.stride_count);
  if (strides.empty()) {
    strides.resize(given.axes, item_size);
    for (size_t axis = given.axes; axis-- > 1;)
      strides[axis - 1] = strides[axis] * given.shape[axis];
  }
  return request_upload({address_of(given.data),
                         static_cast<uint64_t>(item_size),
                         {given.shape, given.axes},
                         strides},
                        given.type);
}

void* forward(Entry entry, void* arguments, uint64_t transfer) {
  const bool was_in_request = std::exchange(is_in_request, true);
  void* error = call_plugin(entry, arguments);
  is_in_request = was_in_request;
  if (error != nullptr) guarded([&] { end_transfer(transfer); });
  return error;
}

void* buffer_from_host_buffer(void* arguments) {
  uint64_t transfer = 0;
  const auto& given = *static_cast<BufferFromHostBufferArguments*>(arguments);
  if (is_window_open()) guarded([&] { transfer = request_upload_of(given); });
  return forward(Entry::kBufferFromHostBuffer, arguments, transfer);
}

void on_download_done(void* error, void* transfer) {
  destroy_error(error);
  guarded([&] { end_transfer(address_of(transfer)); });
}

void* to_host_buffer(void* arguments) {
  const auto& given = *static_cast<ToHostBufferArguments*>(arguments);
  uint64_t transfer = 0;
  if (given.target != nullptr && is_window_open()) {
    guarded([&] { transfer = request_download(address_of(given.target), given.bytes); });
  }
  void* error = forward(Entry::kToHostBuffer, arguments, transfer);
  if (error != nullptr || transfer == 0) return error;
  // A download is matched only by its size, so its request must not outlast it.
  OnReadyArguments on_ready{
      {sizeof on_ready, nullptr}, given.event, on_download_done, reinterpret_cast<void*>(transfer)};
  if (void* refusal = given.event != nullptr ? call_plugin(Entry::kOnReady, &on_ready) : nullptr) {
    on_download_done(refusal, on_ready.data);
  }
  return nullptr;
}

// The plugin's table may be read-only, so the program gets a copy. That is never freed.
const Table* hooked_copy_of(const Table& table) {
  auto* copy = static_cast<Table*>(::operator new(table.header.size));
  std::memcpy(copy, &table, table.header.size);
  auto* functions = reinterpret_cast<Function*>(copy + 1);
  functions[static_cast<size_t>(Entry::kBufferFromHostBuffer)] = buffer_from_host_buffer;
  functions[static_cast<size_t>(Entry::kToHostBuffer)] = to_host_buffer;
  return copy;
}

const Table* entry_point() {
  const Table* table = real_entry_point.load()();
  if (table == nullptr || table->major_version != 0 || table->minor_version < kLeastMinorVersion) {
    return table;
  }
  const Table* known = nullptr;
  if (real_table.compare_exchange_strong(known, table)) {
    guarded([&] { own_table = hooked_copy_of(*table); });
  }
  return own_table != nullptr && real_table == table ? own_table.load() : table;
}

}  // namespace

void* wrap_entry_point(void* found) {
  void* result = found;
  guarded([&] {
    const std::string_view file = file_name_in(library_of(found));
    const bool is_for_gpus = file.find("cuda") != std::string_view::npos;
    if (!is_for_gpus || !settings().inspects || python_interpreter().layout == nullptr) return;
    EntryPoint known = nullptr;
    const auto function = reinterpret_cast<EntryPoint>(found);
    if (real_entry_point.compare_exchange_strong(known, function) || known == function) {
      keep_loaded(found);
      result = reinterpret_cast<void*>(entry_point);
    }
  });
  return result;
}

}  // namespace xfertrace::pjrt
