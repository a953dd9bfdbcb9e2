#pragma once

#include "promql/eval/evaluator.h"

namespace sketchcar {

/// As evaluate(), for an instant query that is a range selector or a subquery, with its anchors fixed.
Result<Answer> evaluate_range_vector(const Query& query, Source& source, Upstream* upstream);

}  // namespace sketchcar
