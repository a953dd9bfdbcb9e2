#pragma once

#include <set>

#include "config/settings.h"
#include "optimizer/accuracy/value_guarantee.h"
#include "precompute/global/hub.h"

namespace sketchcar {

/// The family that answers one query at a hub.
struct HubChoice {
  SketchParams params;  ///< Of its outermost sketch.
  Hints profile;        ///< What that was sized for, or else the query's own hints.
  std::optional<std::pair<Family, Rejection>> rejected;  ///< The pinned family, if it is not used.
};

struct HubPlanning {
  HubPlan plan;
  std::vector<PlannedQuery> queries;                   ///< With why_forwarded set where a hub cannot answer.
  std::vector<std::set<std::uint64_t>> query_streams;  ///< The ids of the streams that each one reads.
  std::vector<HubChoice> choices;                      ///< One for each query.
  HubProfiles sized_for;                               ///< The profiles that the sketches were sized for.

  /// The streams of the queries that fall to hub `index` of `count`.
  std::set<std::uint64_t> share(std::size_t index, std::size_t count) const;
};

/// Splits each query into what edges compute and send, and the rest, which the hub evaluates. It also gives
/// each stream the share of its queries' error that the gate may use.
///
/// A pinned Count-Min or Count-Sketch is sized from `profiles` or hints, and is exact until it has either.
/// Another size starts its history afresh, so `previous` stands for as long as it meets the target.
HubPlanning plan_hub(const Settings& settings, const Dialect& dialect, const HubProfiles& profiles = {},
                     const HubPlanning* previous = nullptr);

}  // namespace sketchcar
