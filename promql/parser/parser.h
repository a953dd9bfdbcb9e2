#pragma once

#include <string_view>

#include "promql/model/dialect.h"
#include "promql/model/result.h"
#include "promql/parser/ast.h"

namespace sketchcar {

class Allowance;

/// Parses and type-checks `text`, accepting only what Prometheus `version` accepts with no feature flag.
/// Fails with kBadData and a message such as "1:5: parse error: unclosed left parenthesis", or with
/// kUnsupported for experimental syntax and functions, which a flag might enable. `allowance` is optional.
Result<ExprPtr> parse_query(std::string_view text, PrometheusVersion version = {},
                            Allowance* allowance = nullptr);

}  // namespace sketchcar
