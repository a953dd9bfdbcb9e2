#include "config/workload/scopes.h"

#include <set>

#include "config/workload/expansion.h"

namespace sketchcar {
namespace {

void repeat_by(const std::string& name, PanelCopies& copies) {
  std::vector<Variables> repeated;
  for (const Variables& variables : copies.variables) {
    const auto found = variables.find(name);
    if (found == variables.end() || found->second.selected.empty()) return;
    const Variable& variable = found->second;
    const bool has_no_values = variable.is_all && variable.options.empty();
    for (const std::string& value : has_no_values ? std::vector<std::string>(1) : variable.selected) {
      copies.is_cut_short |= repeated.size() == kMostChoices;
      if (repeated.size() == kMostChoices) break;
      Variable& own = repeated.emplace_back(variables)[name];
      own.choose(value);
      if (has_no_values) own.selected.clear();
    }
  }
  copies.variables = std::move(repeated);
}

void apply(const std::map<std::string, std::string>& overrides, Variables& variables) {
  for (const auto& [name, value] : overrides) {
    Variable& variable = variables[name];
    variable.choose(value);
    if (value.empty()) variable.selected.clear();
  }
}

}  // namespace

PanelCopies copies_of(const std::vector<Field>& scopes, Millis range, const Variables& of_dashboard,
                      const std::map<std::string, std::string>& overrides) {
  PanelCopies copies{.variables = {of_dashboard}};
  apply(overrides, copies.variables.front());
  std::set<std::string, std::less<>> repeated;
  for (const Field& scope : scopes) {
    const std::string repeat = scope["repeat"]["value"].otherwise(scope["repeat"]).text();
    repeated.insert(repeat);
    for (Variables& variables : copies.variables) {
      add_variables(scope, range, variables);
      // Old versions saved each copy with its value.
      for (const Field& saved : scope["scopedVars"].children()) {
        if (!repeated.contains(saved.key()) && !saved["value"].text().empty())
          variables[std::string(saved.key())].choose(saved["value"].text());
      }
      apply(overrides, variables);
    }
    if (!repeat.empty()) repeat_by(repeat, copies);
  }
  return copies;
}

}  // namespace sketchcar
