#pragma once

#include "optimizer/global/hub_plan.h"
#include "optimizer/global/released_streams.h"
#include "sidecar/hub/fleet.h"

namespace sketchcar {

/// Keeps a hub on a plan for its queries, those that it learns, and its sites. Safe on any thread.
class HubPlanning {
 public:
  struct Current {
    HubPlan plan;
    std::shared_ptr<const SiteMap> sites;

    /// As one edge of `site` is to push them.
    std::map<std::uint64_t, PartPlan> streams_at(const HubSite& site) const;
  };
  /// For the edges of the first release.
  struct Released {
    std::string plan;
    std::uint64_t plan_id = 0;
    ReleasedStreams streams;
  };

  /// `fleet` must outlive this.
  HubPlanning(const Settings& settings, const Dialect& dialect, const Fleet& fleet, Clock clock);

  /// Takes the queries and their defaults.
  void configure(const Settings& settings);
  /// Hears of a range query that was answered, for which a site sent up to `rows` rows.
  void observe(const std::string& text, const Grid& grid, std::size_t rows);
  /// Plans again if anything has changed. For one thread.
  void review();
  bool is_pending() const;

  std::shared_ptr<const Current> current() const;
  std::shared_ptr<const Released> released() const;
  QueryOptions options_for(const Expr& expr) const;

  /// Whether the sites may try to compute the joins of `expr`.
  bool trusts_joins(const Expr& expr) const;
  void distrust_joins(const Expr& expr);

 private:
  struct Habit {
    std::size_t asks = 0;
    Millis asked_at = 0;
    Millis history = 0;  // 0 until it is learned.
  };

  std::vector<LearnedHubQuery> review_habits(Millis now);  // Requires `mutex_`.

  const Dialect dialect_;
  const Fleet& fleet_;
  const Clock clock_;
  mutable std::mutex mutex_;  // Guards the rest.
  Settings workload_;
  std::shared_ptr<const Current> current_;
  mutable std::shared_ptr<const Released> released_;        // Made when first needed.
  std::map<std::pair<std::string, Millis>, Habit> habits_;  // By text and step.
  std::size_t learned_ = 0;
  std::map<std::string, Millis> distrusted_;  // By shape, until when.
  std::uint64_t changes_ = 1;
  std::uint64_t planned_changes_ = 0;
};

}  // namespace sketchcar
