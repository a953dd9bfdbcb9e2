#include "config/workload/references.h"

#include <algorithm>

#include "config/values.h"
#include "config/workload/formats.h"

namespace sketchcar {
namespace {

std::size_t word_size(std::string_view text) {
  return static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), is_word_character) -
                                  text.begin());
}

// The data source replaces these as plain text, so that "$__range_ss" is a number and then a unit.
std::size_t bare_name_size(std::string_view text) {
  for (const std::string_view name : {"__interval_ms", "__interval", "__range_ms", "__range_s", "__range",
                                      "__rate_interval_ms", "__rate_interval"}) {
    if (text.starts_with(name)) return name.size();
  }
  return word_size(text);
}

std::optional<Reference> enclosed_reference(std::string_view text, std::string_view closing) {
  const std::string_view inside = text.substr(2, text.find(closing) - 2);
  const std::size_t size = word_size(inside);
  const std::size_t colon = std::min(inside.find(':'), inside.size());
  const bool has_path = size < colon && inside[size] == '.' && closing == "}";
  if (size == 0 || (size < colon && !has_path) || inside.size() + 2 == text.size()) return std::nullopt;
  return Reference{.name = std::string(inside.substr(0, size)),
                   .path = std::string(has_path ? inside.substr(size + 1, colon - size - 1) : ""),
                   .format = std::string(inside.substr(std::min(colon + 1, inside.size()))),
                   .size = 2 + inside.size() + closing.size()};
}

template <typename Write>
std::string with_values(std::string_view text, const Variables& variables, Write write) {
  std::string filled;
  while (!text.empty()) {
    const std::optional<Reference> reference = reference_at(text);
    const std::optional<Variable> variable = reference ? look_up(*reference, variables) : std::nullopt;
    const std::size_t size = reference ? reference->size : 1;
    filled += reference && variable ? write(*reference, *variable) : std::string(text.substr(0, size));
    text.remove_prefix(size);
  }
  return filled;
}

}  // namespace

std::optional<Reference> reference_at(std::string_view text) {
  if (text.starts_with("${")) return enclosed_reference(text, "}");
  if (text.starts_with("[[")) return enclosed_reference(text, "]]");
  const std::size_t size = text.starts_with('$') ? bare_name_size(text.substr(1)) : 0;
  if (size == 0) return std::nullopt;
  return Reference{.name = std::string(text.substr(1, size)), .size = size + 1};
}

std::optional<Variable> look_up(const Reference& reference, const Variables& variables) {
  const auto whole = variables.find(reference.full_name());
  if (whole != variables.end())
    return whole->second.selected.empty() ? std::nullopt : std::optional(whole->second);
  const auto found = variables.find(reference.name);
  if (found == variables.end()) return std::nullopt;
  const Variable& variable = found->second;
  Variable part{.is_multiple = variable.is_multiple};
  for (std::size_t index = 0; index < variable.selected.size(); ++index) {
    const std::string& value = variable.selected[index];
    const auto property = variable.properties.find({value, reference.path});
    if (property != variable.properties.end()) part.selected.push_back(property->second);
    if (reference.path == std::to_string(index)) part.selected.push_back(value);
  }
  return part.selected.empty() ? std::nullopt : std::optional(part);
}

std::string with_selected_values(std::string_view text, const Variables& variables) {
  return with_values(text, variables, [](const Reference& /*reference*/, const Variable& variable) {
    return variable.selected.front();
  });
}

std::string with_formatted_values(std::string_view quoted, const Variables& variables) {
  return with_values(quoted, variables, [](const Reference& reference, const Variable& variable) {
    return format_variable(reference.name, variable, reference.format);
  });
}

}  // namespace sketchcar
