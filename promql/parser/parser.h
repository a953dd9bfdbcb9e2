#pragma once

#include <string_view>

#include "promql/model/dialect.h"
#include "promql/model/result.h"
#include "promql/parser/ast.h"

namespace sketchcar {

class Allowance;

/// Parses and type-checks `text` as Prometheus `version` does with its experimental functions on. Fails with
/// kBadData and a message such as "1:5: parse error: unclosed left parenthesis", or with kUnsupported for
/// syntax that may be valid there, but of which no tree is made. `allowance` is optional.
Result<ExprPtr> parse_query(std::string_view text, PrometheusVersion version = {},
                            Allowance* allowance = nullptr);

}  // namespace sketchcar
