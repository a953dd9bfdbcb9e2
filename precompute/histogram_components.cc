#include "precompute/histogram_components.h"

#include <fmt/format.h>

#include <charconv>

namespace sketchcar {

std::optional<Component> Component::parse(std::string_view label_value) {
  if (label_value.empty()) return std::nullopt;
  Component component{static_cast<Kind>(label_value.front())};
  const char* const end = label_value.data() + label_value.size();
  const bool is_number = std::from_chars(label_value.data() + 1, end, component.index).ptr == end;
  const int least = component.kind == Kind::kBound ? 0 : -kFurthestIndex;
  if (!is_number || component.index < least || component.index > kFurthestIndex) return std::nullopt;
  return component;
}

Labels Component::labels_for(const Labels& series) const {
  return series.with(kComponentLabel, fmt::format("{}{}", static_cast<char>(kind), index));
}

}  // namespace sketchcar
