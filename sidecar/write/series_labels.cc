#include "sidecar/write/series_labels.h"

#include <algorithm>

#include "promql/model/utf8.h"

namespace sketchcar {

Status check_label_text(std::span<const Label> labels) {
  if (labels.size() > kMaxLabelsPerSeries) {
    return make_error(ErrorCode::kBadData, "it has {} labels, and the limit is {}", labels.size(),
                      kMaxLabelsPerSeries);
  }
  std::size_t bytes = 0;
  for (const Label& label : labels) {
    bytes += label.name.size() + label.value.size();
    if (bytes > kMaxLabelBytesPerSeries) {
      return make_error(ErrorCode::kBadData, "its labels take more than {} bytes", kMaxLabelBytesPerSeries);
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
