#include "config/workload/variables.h"

#include <algorithm>

#include "config/values.h"

namespace sketchcar {
namespace {

void add_value(std::string_view value, std::vector<std::string>& values) {
  if (value.starts_with("$__auto") || value == "auto") value = "$__auto";
  if (value.empty() || value == "$__all" || std::count(values.begin(), values.end(), value) > 0) return;
  values.emplace_back(value);
}

// A custom menu is written "a, b" or "shown : value, ...", with "\," for a comma in a value.
void add_listed(std::string_view list, std::vector<std::string>& values) {
  std::string item;
  for (std::size_t at = 0; at <= list.size(); ++at) {
    if (at < list.size() && list[at] != ',') {
      if (list.substr(at, 2) == "\\,") ++at;
      item += list[at];
      continue;
    }
    const std::size_t colon = item.find(" : ");
    add_value(without_blanks(colon == std::string::npos ? item : item.substr(colon + 3)), values);
    item.clear();
  }
}

Variable read_variable(const Field& spec, std::string_view type) {
  Variable variable{.is_constant = type.starts_with("constant")};
  const Field current = spec["current"]["value"];
  const std::string query = spec["query"].text();
  if (variable.is_constant) add_value(query, variable.selected);
  if (variable.selected.empty()) add_value(current.text(), variable.selected);
  for (const Field& value : current.children()) add_value(value.text(), variable.selected);
  for (const Field& option : spec["options"].children()) add_value(option["value"].text(), variable.options);
  if (type.starts_with("custom") || type.starts_with("interval")) add_listed(query, variable.options);
  if (type.starts_with("text")) add_value(query, variable.options);
  if (type.starts_with("datasource")) variable.plugin = spec["pluginId"].otherwise(spec["query"]).text();
  if (variable.selected.empty() && !variable.options.empty()) variable.selected = {variable.options.front()};
  return variable;
}

std::size_t word_size(std::string_view text) {
  return static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), is_word_character) -
                                  text.begin());
}

std::optional<Reference> enclosed_reference(std::string_view text, std::string_view closing) {
  const std::string_view inside = text.substr(2, text.find(closing) - 2);
  const std::size_t size = word_size(inside);
  const bool ends_well =
      size == inside.size() || inside[size] == ':' || (inside[size] == '.' && closing == "}");
  if (size == 0 || !ends_well || inside.size() + 2 == text.size()) return std::nullopt;
  const std::size_t colon = inside.find(':');
  return Reference{std::string(inside.substr(0, size)),
                   std::string(colon == std::string_view::npos ? "" : inside.substr(colon + 1)),
                   2 + inside.size() + closing.size()};
}

}  // namespace

Variables read_variables(const Field& dashboard) {
  Variables variables;
  for (const Field& input : dashboard["__inputs"].children()) {
    Variable& variable = variables[input["name"].text()];
    variable.plugin = input["pluginId"].text();
    add_value(input["value"].text(), variable.selected);
  }
  for (const Field& spec : dashboard["templating"]["list"].children()) {
    variables[spec["name"].text()] = read_variable(spec, lower_case(spec["type"].text()));
  }
  for (const Field& entry : dashboard["variables"].children()) {
    variables[entry["spec"]["name"].text()] = read_variable(entry["spec"], lower_case(entry["kind"].text()));
  }
  return variables;
}

std::optional<Reference> reference_at(std::string_view text) {
  if (text.starts_with("${")) return enclosed_reference(text, "}");
  if (text.starts_with("[[")) return enclosed_reference(text, "]]");
  const std::size_t size = text.starts_with('$') ? word_size(text.substr(1)) : 0;
  if (size == 0) return std::nullopt;
  return Reference{.name = std::string(text.substr(1, size)), .size = size + 1};
}

std::string with_selected_values(std::string_view text, const Variables& variables) {
  std::string filled;
  while (!text.empty()) {
    const std::optional<Reference> reference = reference_at(text);
    const auto found = reference ? variables.find(reference->name) : variables.end();
    const std::size_t size = reference ? reference->size : 1;
    const bool is_known = found != variables.end() && !found->second.selected.empty();
    filled += is_known ? std::string_view(found->second.selected.front()) : text.substr(0, size);
    text.remove_prefix(size);
  }
  return filled;
}

}  // namespace sketchcar
