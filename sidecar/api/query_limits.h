#pragma once

#include "promql/model/dialect.h"
#include "promql/model/result.h"
#include "promql/parser/ast.h"

namespace sketchcar {

struct LimitSettings;

/// As parse_query(), but fails with kTooLarge past the limits on a query's length, depth and regexes.
Result<ExprPtr> parse_within(const LimitSettings& limits, std::string_view text, PrometheusVersion version);

/// The size of the budget that local queries share, beside the state.
std::size_t query_budget_bytes(std::size_t memory_limit_bytes);

}  // namespace sketchcar
