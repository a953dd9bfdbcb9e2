#include "sidecar/write/series_labels.h"

#include <algorithm>
#include <bit>

namespace sketchcar {
namespace {

/// The length of the character that `text` starts with, or 0 if RFC 3629 does not allow it.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text[0]);
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  std::uint32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  const std::uint32_t least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= least && code <= 0x10ffff && !is_surrogate ? length : 0;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

}  // namespace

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
    if (!is_utf8(label.name)) return Error{ErrorCode::kBadData, "a label name is not valid UTF-8"};
    if (!is_utf8(label.value)) {
      return make_error(ErrorCode::kBadData, "the value of label \"{:.100}\" is not valid UTF-8", label.name);
    }
  }
  return {};
}

Result<Labels> without_external_labels(std::vector<Label>& labels, const ExternalLabels& external) {
  if (!std::is_sorted(labels.begin(), labels.end())) std::sort(labels.begin(), labels.end());
  if (!labels.empty() && labels.front().name.empty())
    return Error{ErrorCode::kBadData, "a label name is empty"};
  const auto repeated = std::adjacent_find(labels.begin(), labels.end(),
                                           [](const Label& a, const Label& b) { return a.name == b.name; });
  if (repeated != labels.end()) {
    return make_error(ErrorCode::kBadData, "label \"{:.100}\" appears twice", repeated->name);
  }
  for (const auto& [name, value] : external) std::erase(labels, Label{name, value});
  return Labels(labels);
}

}  // namespace sketchcar
