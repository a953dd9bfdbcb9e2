#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/workload/variables.h"

namespace sketchcar {

struct PanelCopies {
  std::vector<Variables> variables;  ///< One for each copy that repeats make; at least one.
  bool is_cut_short = false;         ///< There are more than kMostChoices.
};

/// The variables that a panel sees within `scopes`, outermost first. Those of a row or tab hide the
/// dashboard's, a repeat gives each copy one of the selected values, and `overrides` replace any saved value.
PanelCopies copies_of(const std::vector<Field>& scopes, Millis range, const Variables& of_dashboard,
                      const std::map<std::string, std::string>& overrides);

}  // namespace sketchcar
