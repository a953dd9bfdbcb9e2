#pragma once

#include <string>
#include <string_view>

#include "promql/model/result.h"

namespace sketchcar {

// For callers who may not see local state. Both keep only what they know to name no series and no query, so
// whatever is added to a report later starts out hidden.

/// The status with its other lists empty and its other fields null, and `reason` in the field "withheld".
std::string redact_status(std::string_view json, const Error& reason);
/// A page of metrics without the samples whose labels could hold the users' own words.
std::string redact_metrics(std::string_view page);

}  // namespace sketchcar
