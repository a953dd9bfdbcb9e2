#include "config/workload/variables.h"

#include <algorithm>

#include "config/values.h"
#include "config/workload/grafana_time.h"

namespace sketchcar {
namespace {

constexpr std::string_view kAll = "$__all";

void add_value(std::string_view value, std::vector<std::string>& values) {
  if (!value.empty() && value != kAll && std::ranges::count(values, value) == 0) values.emplace_back(value);
}

void add_option(const Field& option, Variable& variable) {
  const std::string value = option["value"].text();
  add_value(value, variable.options);
  for (const Field& holder : {option, option["properties"]}) {
    for (const Field& property : holder.children()) {
      if (property.is_text()) variable.properties[{value, std::string(property.key())}] = property.text();
    }
  }
}

// A custom menu is written "a, b" or "shown : value, ...", with "\," for a comma in a value.
void add_listed(std::string_view list, Variable& variable) {
  std::string item;
  for (std::size_t at = 0; at <= list.size(); ++at) {
    if (at < list.size() && list[at] != ',') {
      if (list.substr(at, 2) == "\\,") ++at;
      item += list[at];
      continue;
    }
    const std::size_t colon = item.rfind(" : ");
    const std::string value(without_blanks(colon == std::string::npos ? item : item.substr(colon + 3)));
    add_value(value, variable.options);
    variable.properties[{value, "text"}] = without_blanks(std::string_view(item).substr(0, colon));
    item.clear();
  }
}

void read_options(const Field& spec, std::string_view type, Variable& variable) {
  const std::string query = spec["query"].text();
  for (const char* key : {"options", "staticOptions"}) {
    for (const Field& option : spec[key].children()) add_option(option, variable);
  }
  if (spec["valuesFormat"].says("json")) {
    const ForeignFile menu = parse_foreign_file(query, "");
    for (const NodePointer& list : menu.documents) {
      for (const Field& option : Field(*list).children()) add_option(option, variable);
    }
  } else if (type.starts_with("custom") || type.starts_with("interval")) {
    add_listed(query, variable);
  }
  if (type.starts_with("text")) add_value(query, variable.options);
  for (const char* key : {"disabledValue", "enabledValue"}) add_value(spec[key].text(), variable.options);
}

Variable read_variable(const Field& spec, std::string_view type) {
  Variable variable{.is_constant = type.starts_with("constant"),
                    .is_multiple = spec["multi"].is_true() || spec["includeAll"].is_true(),
                    .all_value = spec["allValue"].text()};
  if (type.starts_with("datasource")) variable.plugin = spec["pluginId"].otherwise(spec["query"]).text();
  const Field current =
      spec["current"]["value"].otherwise(spec["current"].is_text() ? spec["current"] : Field());
  if (variable.is_constant) add_value(spec["query"].text(), variable.selected);
  for (const Field& value : current.is_list() ? current.children() : std::vector{current}) {
    variable.is_all |= value.text() == kAll;
    if (variable.selected.empty() || current.is_list()) add_value(value.text(), variable.selected);
  }
  if (current.is_text() && spec["current"]["text"].is_text())
    variable.properties[{current.text(), "text"}] = spec["current"]["text"].text();
  read_options(spec, type, variable);
  if (variable.is_all) variable.selected = variable.options;
  if (variable.selected.empty() && variable.is_all) add_value(variable.all_value, variable.selected);
  if (variable.selected.empty() && !variable.options.empty()) variable.choose(variable.options.front());
  variable.is_blank = variable.selected.empty() && (type.starts_with("text") || variable.is_constant);
  return variable;
}

void resolve_auto(const std::string& interval, std::vector<std::string>& values) {
  std::ranges::replace_if(
      values, [](const std::string& value) { return value.starts_with("$__auto") || value == "auto"; },
      interval);
}

}  // namespace

bool is_known_type(std::string_view type) {
  constexpr std::string_view kTypes[] = {"query",      "custom", "constant", "text",  "interval",
                                         "datasource", "adhoc",  "groupby",  "switch"};
  return type.empty() ||
         std::ranges::any_of(kTypes, [type](std::string_view each) { return type.starts_with(each); });
}

std::vector<VariableSpec> variable_specs_of(const Field& scope) {
  std::vector<VariableSpec> specs;
  for (const Field& list : {scope["templating"]["list"], scope["variables"]}) {
    for (const Field& entry : list.children())
      specs.push_back(
          {entry["spec"].otherwise(entry), lower_case(entry["kind"].otherwise(entry["type"]).text())});
  }
  return specs;
}

void add_variables(const Field& scope, Millis range, Variables& variables) {
  for (const Field& input : scope["__inputs"].children()) {
    Variable& variable = variables[input["name"].text()];
    variable.plugin = input["pluginId"].text();
    add_value(input["value"].text(), variable.selected);
  }
  for (const auto& [spec, type] : variable_specs_of(scope)) {
    const std::string name = spec["name"].text();
    Variable& variable = variables[name] = read_variable(spec, type);
    if (!type.starts_with("interval")) continue;
    const std::string interval =
        auto_interval(range, spec["auto_count"].count_or(kAutoIntervalPoints),
                      parse_grafana_duration(spec["auto_min"].text()).value_or(kLeastAutoInterval));
    resolve_auto(interval, variable.selected);
    resolve_auto(interval, variable.options);
    variables["__auto_interval_" + name] = {.selected = {interval}};
  }
}

}  // namespace sketchcar
