#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/workload/field.h"
#include "promql/model/time.h"

namespace sketchcar {

/// A template variable of a dashboard.
struct Variable {
  std::vector<std::string> selected;  ///< Empty if the file does not say.
  std::vector<std::string> options;   ///< What else its menu offers.
  bool is_constant = false;
  bool is_multiple = false;  ///< Its menu lets several values be chosen, or All.
  bool is_all = false;       ///< All is chosen. Then `selected` holds every option, or else `all_value`.
  bool is_blank = false;     ///< It was saved as empty text.
  std::string all_value;     ///< Unless empty, All stands for this and not for the options.
  std::string plugin;        ///< Of a variable that chooses a data source, such as "prometheus".
  /// By an option's value and the property's name. Its "text" is what the menu shows.
  std::map<std::pair<std::string, std::string>, std::string> properties;

  void choose(std::string value) {
    selected = {std::move(value)};
    is_all = false;
  }
};

using Variables = std::map<std::string, Variable, std::less<>>;

/// A variable as either schema writes it.
struct VariableSpec {
  Field spec;
  std::string type;  ///< In lower case, and maybe with "variable" after it.
};

bool is_known_type(std::string_view type);

/// Those that a dashboard, a row or a tab defines itself.
std::vector<VariableSpec> variable_specs_of(const Field& scope);

/// Adds the variables of `scope` and the inputs of an exported dashboard, in place of any of the same name.
/// An automatic interval divides `range`.
void add_variables(const Field& scope, Millis range, Variables& variables);

}  // namespace sketchcar
