#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sidecar/planning/publisher.h"
#include "sidecar/planning/sources.h"

namespace sketchcar {

/// Owns the workload, and keeps the Engine on a plan for it that suits the data.
/// step() is for one thread; the rest is safe on any.
class Planning {
 public:
  /// Both null with no upstream.
  struct Clients {
    HttpClient* facts = nullptr;
    HttpClient* profiles = nullptr;
  };

  /// `folder` may be null. The references and pointers must outlive this.
  Planning(const Settings& settings, Engine& engine, Clients clients, const DataFolder* folder, Clock clock);

  /// Takes what upstream says of itself. Once this has succeeded, writes are accepted.
  Status follow(const StreamFacts& facts);
  /// Takes what upstream said to an earlier process instead, so that the past can be served in an outage.
  Status follow_saved_facts();
  /// Replaces the queries of the settings file, and their defaults.
  void configure(const QueryOptions& defaults, std::vector<QuerySettings> queries);
  /// Replaces the queries that are planned beside those, as merge_queries() says. One that is left out is
  /// retired.
  void set_learned(std::vector<QuerySettings> queries);

  /// Profiles and plans as far as is due, and returns how long to wait before the next time.
  Millis step();
  /// Ends profiling, for stopping.
  void abort() { is_aborted_ = true; }

  /// Whether the running plan has yet to take in the latest workload, dialect or drift.
  bool is_pending() const;
  /// Null until what queries mean is known.
  std::shared_ptr<const RunningPlan> running() const { return publisher_.running(); }

  /// Explains `query` under `plan`, measuring what is not known about it with the headers of `request`.
  /// Fails with kUnavailable if too many others are waiting to.
  Result<std::shared_ptr<const Explanation>> explain(const RunningPlan& plan, std::string_view query,
                                                     std::optional<Millis> step,
                                                     const HttpRequest& request) const;

 private:
  std::shared_ptr<const Settings> workload() const;
  StreamFacts facts() const;
  Forwarding forwarding(const StreamFacts& facts, const Settings& workload) const;
  void replace_workload(const QueryOptions& defaults);  // Requires `mutex_`.
  Status start_alone();
  ProfileSources sources_for(const Dialect& dialect, const HttpRequest& request) const;
  void look_for_drift(const RunningPlan& last);
  Status replan(const std::shared_ptr<const Settings>& workload);
  void note_profiling(const Status& status);
  void log_news(const RunningPlan& plan, bool workload_is_new);

  const Settings& settings_;
  Engine& engine_;
  const Clients clients_;
  const Clock clock_;
  Publisher publisher_;
  std::atomic<bool> is_aborted_ = false;
  mutable std::mutex explaining_;  // So that requests cannot multiply the load of profiling.
  mutable std::atomic<std::size_t> explanations_ = 0;  // Under way, or waiting for that.

  // For the thread of step().
  std::optional<Profiler> profiler_;
  Statistics considered_;  // What the optimizer was last told.
  Millis next_look_ = kStartOfTime;
  std::set<std::string> logged_warnings_;
  bool has_logged_profiling_ = false;
  std::string last_error_;

  mutable std::mutex mutex_;  // Guards the rest.
  std::vector<QuerySettings> configured_;
  std::vector<QuerySettings> learned_;
  std::shared_ptr<const Settings> workload_;
  std::shared_ptr<const Settings> profiled_workload_;  // With the next, what replan() last finished with.
  Dialect profiled_dialect_;
  StreamFacts facts_;
  bool has_drift_ = false;
};

}  // namespace sketchcar
