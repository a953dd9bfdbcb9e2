#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/workload/variables.h"

namespace sketchcar {

/// `$name`, `${name}`, `${name.path}`, `${name:format}`, `[[name]]` or `[[name:format]]`.
struct Reference {
  std::string name;
  std::string path;
  std::string format;  ///< With its arguments, as in "date:YYYY".
  std::size_t size = 0;

  std::string full_name() const { return path.empty() ? name : name + "." + path; }
};

/// The reference with which `text` starts, if any.
std::optional<Reference> reference_at(std::string_view text);

/// The variable that `reference` means, with the selected values narrowed to its path. Nothing if it has
/// none.
std::optional<Variable> look_up(const Reference& reference, const Variables& variables);

/// `text` with the first selected value in place of each variable that has one.
std::string with_selected_values(std::string_view text, const Variables& variables);

/// A string of PromQL with each variable that has a value written as Grafana writes it.
std::string with_formatted_values(std::string_view quoted, const Variables& variables);

}  // namespace sketchcar
