#pragma once

#include "optimizer/global/split.h"

namespace sketchcar {

/// A part that edges are to push.
struct HubStream {
  /// Which sites need to.
  enum class Need { kAll, kReplicated, kWithTwin };
  PartPlan plan;  ///< For any site.
  Need need = Need::kAll;
};

/// The streams that answer `query` with no round trip, for `history` back. They may repeat.
std::vector<HubStream> streams_for(const Split& split, const QuerySettings& query, Millis history,
                                   const Dialect& dialect);

/// `expr`, or the wider expression that serves it for every value of a dashboard's variables.
ExprPtr for_any_variable(const ExprPtr& expr);

/// The length of the tumbling windows where `window` is not set.
constexpr Millis kDefaultWindow = kHour;

}  // namespace sketchcar
