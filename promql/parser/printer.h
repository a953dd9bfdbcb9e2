#pragma once

#include <string>

#include "promql/parser/ast.h"

namespace sketchcar {

/// PromQL with the same meaning, valid for every version that could have parsed `expr`. It is canonical:
/// spacing, redundant parentheses, the spelling of durations and the order of matchers make no difference.
std::string to_promql(const Expr& expr);
std::string to_promql(const Selector& selector);

}  // namespace sketchcar
