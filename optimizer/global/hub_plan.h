#pragma once

#include <map>

#include "optimizer/global/hub_streams.h"

namespace sketchcar {

struct HubQuery {
  QuerySettings settings;
  Result<ExprPtr> expr;  ///< Or why a hub cannot answer it.
  Split split;
  std::vector<HubStream> streams;

  /// Of its outermost sketch.
  SketchParams sketch() const;
};

/// What a hub has its edges push.
struct HubPlan {
  std::vector<HubQuery> queries;
  std::map<std::uint64_t, HubStream> streams;  ///< Of this shard's queries, by id.
  std::uint64_t id = 0;                        ///< Never 0.

  /// Those of the planned query that `expr` is, or is a variant of; else null.
  const QueryOptions* options_for(const Expr& expr) const;
  /// The shortest tumbling window of any query that reads one at least of the metric of `selector`.
  std::optional<Millis> window_of(const Selector& selector) const;

  std::map<std::string, std::size_t> queries_by_text;  ///< And by shape.
  std::map<std::vector<std::string>, Millis> windows_by_metric;
};

/// A query that is asked often, over so much of the past.
struct LearnedHubQuery {
  QuerySettings settings;
  Millis history = 0;
};

/// Whether the sites may try to compute the joins of a query.
using JoinTrust = std::function<bool(const Expr&)>;

HubPlan plan_hub(const Settings& settings, const Dialect& dialect, std::span<const Site> sites,
                 std::span<const LearnedHubQuery> learned, const JoinTrust& trusts_joins);
/// For sites of which nothing is known but that their labels differ.
HubPlan plan_hub(const Settings& settings, const Dialect& dialect);

}  // namespace sketchcar
