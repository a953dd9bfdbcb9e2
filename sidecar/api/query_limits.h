#pragma once

#include "promql/model/dialect.h"
#include "promql/model/result.h"
#include "promql/parser/ast.h"

namespace sketchcar {

class Allowance;
struct LimitSettings;

/// As parse_query(), but fails with kTooLarge past the limits on a query's length, depth and regexes.
/// The tree and its regexes count against `allowance`, unless that is null.
Result<ExprPtr> parse_within(const LimitSettings& limits, std::string_view text, PrometheusVersion version,
                             Allowance* allowance = nullptr);

}  // namespace sketchcar
