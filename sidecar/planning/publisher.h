#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "sidecar/engine/engine.h"
#include "sidecar/planning/running_plan.h"
#include "sidecar/planning/saved_facts.h"
#include "sidecar/planning/saved_plan.h"

namespace sketchcar {

/// Joins the latest facts and the latest plan into the Engine's setup, and carries the plan across restarts.
/// Safe on any thread.
class Publisher {
 public:
  /// Reads the saved plan. `upstream` and `folder` may be null; they and `engine` must outlive this.
  Publisher(Engine& engine, HttpClient* upstream, const DataFolder* folder, Clock clock);

  /// The plan for a dialect from what is known already: by the running plan, or else by the saved one.
  std::shared_ptr<const RunningPlan> provisional(std::shared_ptr<const Settings> workload,
                                                 const Dialect& dialect) const;

  // After a failure of these three the setup is as it was, and the call may be repeated.

  /// Applies `facts` at once. If they change the dialect, so is a provisional plan for `workload`.
  Status follow(const StreamFacts& facts, std::shared_ptr<const Settings> workload);
  /// Applies the facts that an earlier process followed, and gives them. Fails if any are followed already.
  Result<StreamFacts> follow_saved_facts(std::shared_ptr<const Settings> workload);
  /// Requires a running plan. Fails if the dialect has changed since `next` was made.
  Status adopt(std::shared_ptr<const RunningPlan> next);

  /// Null until follow() has succeeded.
  std::shared_ptr<const RunningPlan> running() const;

 private:
  Status publish(std::shared_ptr<const RunningPlan> next);
  void save(const SavedFacts& facts);
  void save(const RunningPlan& plan) const;

  Engine& engine_;
  const HttpClient* const upstream_;
  const DataFolder* const folder_;
  const Clock clock_;
  const std::optional<SavedPlan> saved_;

  std::mutex publishing_;  // Held while upstream is asked and the engine changes. Guards the next six.
  std::optional<SavedFacts> saved_facts_;
  FidelityCheck fidelity_;
  std::optional<StreamFacts> facts_;
  bool facts_are_new_ = false;
  bool are_facts_remembered_ = false;
  bool state_is_tainted_ = false;

  mutable std::mutex mutex_;  // Guards the rest.
  std::shared_ptr<const RunningPlan> running_;
};

/// Fails where starting without a broken dashboard or rule file could drop tables or panes that cannot be
/// built again.
Status review_skipped_files(const Settings& settings, const DataFolder& folder);

}  // namespace sketchcar
