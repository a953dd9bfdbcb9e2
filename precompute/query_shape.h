#pragma once

#include <string>

#include "promql/parser/ast.h"

namespace sketchcar {

/// Equal for queries that differ only as one dashboard panel's do from view to view: in label filters,
/// windows, offsets, subquery steps and numbers.
std::string query_shape(const Expr& expr);

/// `selector` with only its matchers on the metric name.
Selector without_filters(const Selector& selector);

}  // namespace sketchcar
