#pragma once

#include "config/settings.h"
#include "precompute/global/hub.h"

namespace sketchcar {

/// The profile that the sketch of a StreamPlan::subject() is to be sized for, if any is known.
using ProfileOf = std::function<std::optional<StreamProfile>(std::uint64_t subject)>;

/// The streams that one query needs, with repeats. A part that edges cannot compute gets none.
std::vector<StreamPlan> streams_for(const ExprPtr& expr, const QueryOptions& options,
                                    const Settings& settings, const Dialect& dialect,
                                    const ProfileOf& profile_of);

}  // namespace sketchcar
