#pragma once

#include "config/settings.h"
#include "optimizer/accuracy/value_guarantee.h"
#include "precompute/global/hub.h"

namespace sketchcar {

/// The profile that the sketch of a StreamPlan::subject() is to be sized for, if any is known.
using ProfileOf = std::function<std::optional<StreamProfile>(std::uint64_t subject)>;

struct QueryStreams {
  std::vector<StreamPlan> streams;     ///< Outermost first, with repeats.
  std::optional<Rejection> rejection;  ///< Why none has the family that the query pins.
};

/// The streams that one query needs. A part that edges cannot compute gets none.
QueryStreams streams_for(const ExprPtr& expr, const QueryOptions& options, const Settings& settings,
                         const Dialect& dialect, const ProfileOf& profile_of);

}  // namespace sketchcar
