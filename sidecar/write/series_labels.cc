#include "sidecar/write/series_labels.h"

#include <algorithm>

#include "config/settings.h"
#include "promql/model/utf8.h"

namespace sketchcar {

Status check_label_text(std::span<const Label> labels, const LimitSettings& limits) {
  if (labels.size() > limits.max_labels_per_series) {
    return make_error(ErrorCode::kTooLarge, "it has {} labels, and limits.max_labels_per_series is {}",
                      labels.size(), limits.max_labels_per_series.get());
  }
  std::size_t bytes = 0;
  for (const Label& label : labels) {
    bytes += label.name.size() + label.value.size();
    if (bytes > limits.max_label_bytes) {
      return make_error(ErrorCode::kTooLarge,
                        "its labels take more than {} bytes, which is limits.max_label_bytes",
                        limits.max_label_bytes.get());
    }
    if (!is_valid_utf8(label.name)) return Error{ErrorCode::kBadData, "a label name is not valid UTF-8"};
    if (!is_valid_utf8(label.value)) {
      return make_error(ErrorCode::kBadData, "the value of label \"{:.100}\" is not valid UTF-8", label.name);
    }
  }
  return {};
}

Result<Labels> without_external_labels(std::vector<Label>& labels, const ExternalLabels& external) {
  if (!std::is_sorted(labels.begin(), labels.end())) std::sort(labels.begin(), labels.end());
  if (!labels.empty() && labels.front().name.empty()) {
    return Error{ErrorCode::kBadData, "a label name is empty"};
  }
  const auto repeated = std::adjacent_find(labels.begin(), labels.end(),
                                           [](const Label& a, const Label& b) { return a.name == b.name; });
  if (repeated != labels.end()) {
    return make_error(ErrorCode::kBadData, "label \"{:.100}\" appears twice", repeated->name);
  }
  for (const auto& [name, value] : external) std::erase(labels, Label{name, value});
  return Labels(labels);
}

}  // namespace sketchcar
