#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/workload/field.h"

namespace sketchcar {

/// A template variable of a dashboard.
struct Variable {
  std::vector<std::string> selected;  ///< Empty if the file does not say.
  std::vector<std::string> options;   ///< What else its menu offers.
  bool is_constant = false;
  std::string plugin;  ///< Of a variable that chooses a data source, such as "prometheus".
};

using Variables = std::map<std::string, Variable, std::less<>>;

/// The variables of a dashboard of either schema, and the inputs of an exported one.
Variables read_variables(const Field& dashboard);

/// `$name`, `${name}`, `${name:format}`, `[[name]]` or `[[name:format]]`.
struct Reference {
  std::string name;
  std::string format;
  std::size_t size = 0;
};

/// The reference with which `text` starts, if any.
std::optional<Reference> reference_at(std::string_view text);

/// `text` with the first selected value in place of each variable that has one.
std::string with_selected_values(std::string_view text, const Variables& variables);

}  // namespace sketchcar
