#pragma once

#include <string_view>

#include "promql/model/matcher.h"

namespace sketchcar {

/// A filter whose value a dashboard's user chooses is planned as `job=~".*|$job"`. That is valid PromQL
/// which selects the series of every value, and it still shows the variable.
constexpr std::string_view kAnyValueOf = ".*|$";

inline bool is_variable_filter(const Matcher& matcher) {
  return matcher.type() == MatchType::kRegex && matcher.value().starts_with(kAnyValueOf);
}

}  // namespace sketchcar
