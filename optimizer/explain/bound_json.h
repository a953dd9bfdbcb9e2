#pragma once

#include <string>
#include <string_view>

#include "optimizer/accuracy/bound.h"
#include "promql/model/result.h"

namespace sketchcar {

/// A formula tree, as the JSON report holds it.
std::string render_json(const Bound& bound);

/// Reads one back. The `value` of an inner node is worked out again. Fails with kBadData.
Result<Bound> parse_bound(std::string_view json);

}  // namespace sketchcar
