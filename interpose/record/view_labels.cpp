#include "record/view_labels.h"

#include <map>
#include <mutex>
#include <string>

#include "base/range_map.h"
#include "record/live_names.h"
#include "record/recent_names.h"

namespace xfertrace {
namespace {

using LabelOrigin = pb::String::Origin;

// Equal texts of different origins are different strings in the trace.
template <LabelOrigin kOrigin>
uint32_t label_id(std::string_view text) {
  struct Names : RecentNames {};
  return ProcessLocal<Names>::get().id_of(text, [](const event::String& string) {
    event::String label = string;
    label.origin = kOrigin;
    emit_definition(label);
  });
}

// Unlike the texts of xfertrace_label, these are freed with their last View, as a job may give each
// step's Views new labels. So a look-up takes the lock.
class ViewLabels {
 public:
  void add(const ViewMemory& memory, std::string_view label) {
    const std::lock_guard lock(mutex_);
    erase(memory.start, memory.bytes);
    const auto [text, origin] = classify(label, memory.is_on_device);
    Texts::value_type& counted = *texts_.try_emplace(std::string(text), 0).first;
    ++counted.second;
    views_.insert(memory.start, memory.bytes, {&counted, memory.data, origin, memory.has_header});
  }

  void remove(uint64_t address, uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    erase(address, bytes);
  }

  uint32_t id_at(uint64_t address) {
    std::unique_lock lock(mutex_);
    const std::optional<View> view = views_.find(address);
    if (!view || (address < view->data && !view->has_header)) return 0;
    const bool is_kokkos_own = address < view->data || view->origin == LabelOrigin::KOKKOS;
    const std::string text = view->text->first;
    lock.unlock();
    if (is_kokkos_own) return label_id<LabelOrigin::KOKKOS>("Kokkos");
    if (text.empty()) return 0;
    return view->origin == LabelOrigin::MIRROR ? label_id<LabelOrigin::MIRROR>(text)
                                               : label_id<LabelOrigin::VIEW>(text);
  }

 private:
  // Each text, with the number of Views that have it.
  using Texts = std::map<std::string, size_t, std::less<>>;

  struct View {
    Texts::value_type* text;
    uint64_t data;
    LabelOrigin origin;
    bool has_header;
  };

  // Kokkos labels a mirror by adding a suffix to the label of a View that is alive. If there is no
  // such View, the suffix is the user's, as in "left_mirror". On a device it is more likely the
  // user's than not, so it is kept there too.
  [[nodiscard]] std::pair<std::string_view, LabelOrigin> classify(std::string_view label,
                                                                  bool is_on_device) const {
    constexpr std::string_view kSuffix = "_mirror";
    if (label.starts_with("Kokkos::")) return {label, LabelOrigin::KOKKOS};
    if (label == "[unlabeled]" || label == "no-label") return {"", LabelOrigin::VIEW};
    for (std::string_view original = label; !is_on_device && original.ends_with(kSuffix);) {
      original.remove_suffix(kSuffix.size());
      if (original.empty() || texts_.contains(original)) return {original, LabelOrigin::MIRROR};
    }
    return {label, LabelOrigin::VIEW};
  }

  void erase(uint64_t address, uint64_t bytes) {
    for (const auto& range : views_.erase(address, bytes)) {
      if (--range.value.text->second == 0) texts_.erase(texts_.find(range.value.text->first));
    }
  }

  std::mutex mutex_;
  Texts texts_;
  RangeMap<View> views_;
};

}  // namespace

void label_view(const ViewMemory& memory, std::string_view label) {
  ProcessLocal<ViewLabels>::get().add(memory, label);
}

void forget_view_labels(uint64_t address, uint64_t bytes) {
  if (ViewLabels* labels = ProcessLocal<ViewLabels>::find()) labels->remove(address, bytes);
}

uint32_t view_label_at(uint64_t address) {
  ViewLabels* labels = ProcessLocal<ViewLabels>::find();
  return labels != nullptr ? labels->id_at(address) : 0;
}

}  // namespace xfertrace
