#include "sidecar/planning/publisher.h"

#include "sidecar/log.h"
#include "sidecar/storage/data_folder.h"
#include "sidecar/upstream/relabeling.h"

namespace sketchcar {
namespace {

constexpr std::string_view kPlanFile = "plan";

std::optional<SavedPlan> saved_in(const DataFolder* folder) {
  if (folder == nullptr || !folder->has(kPlanFile)) return std::nullopt;
  Result<SavedPlan> saved = load_plan(folder->path_of(kPlanFile));
  if (saved.ok()) return *std::move(saved);
  folder->set_aside(kPlanFile, saved.error().message);
  return std::nullopt;
}

}  // namespace

Publisher::Publisher(Engine& engine, HttpClient* upstream, const DataFolder* folder, Clock clock)
    : engine_(engine),
      folder_(folder),
      clock_(std::move(clock)),
      saved_(saved_in(folder)),
      fidelity_(upstream) {}

std::shared_ptr<const RunningPlan> Publisher::provisional(std::shared_ptr<const Settings> workload,
                                                          const Dialect& dialect) const {
  if (const auto last = running()) {
    return plan_at_once(std::move(workload), dialect, last->profiler.known(), &last->plan());
  }
  if (saved_) return plan_at_once(std::move(workload), dialect, saved_->statistics, &saved_->plan);
  return plan_at_once(std::move(workload), dialect, {}, nullptr);
}

Status Publisher::follow(const StreamFacts& facts, std::shared_ptr<const Settings> workload) {
  const std::lock_guard lock(publishing_);
  if (facts_ && !facts.labels_like(*facts_)) {
    // Until this was noticed, series were stored under labels that Prometheus does not have.
    log_info("upstream's external labels or write relabelling changed; all state will be fetched again");
    state_is_tainted_ = true;
    fidelity_.forget();
  }
  facts_are_new_ |= facts != facts_;
  facts_ = facts;
  if (!facts_are_new_ && !fidelity_.is_due(clock_())) return {};
  const std::shared_ptr<const RunningPlan> last = running();
  return publish(last && last->dialect == facts.dialect ? last
                                                        : provisional(std::move(workload), facts.dialect));
}

Status Publisher::adopt(std::shared_ptr<const RunningPlan> next) {
  const std::lock_guard lock(publishing_);
  if (!facts_ || next->dialect != facts_->dialect) {
    return Error{ErrorCode::kUnavailable, "upstream's version or settings changed while planning"};
  }
  return publish(std::move(next));
}

Status Publisher::publish(std::shared_ptr<const RunningPlan> next) {
  const StreamFacts& facts = facts_.value();
  ASSIGN_OR_RETURN(auto unfaithful, fidelity_.unfaithful_metrics(facts, next->plan(), clock_()));
  const bool plan_is_new = next != running();
  const std::shared_ptr<const Regime> regime = engine_.regime();
  if (!plan_is_new && !facts_are_new_ && regime && regime->unfaithful_metrics == unfaithful) return {};

  // Saved first, so that no snapshot holds state of which the saved plan knows nothing.
  if (plan_is_new) save(*next);
  RETURN_IF_ERROR(engine_.adopt(
      {facts.dialect, next->plan(), facts.external_labels, std::move(unfaithful), describe(facts.rules)},
      state_is_tainted_ ? Engine::State::kDiscard : Engine::State::kKeep));
  facts_are_new_ = false;
  state_is_tainted_ = false;
  const std::lock_guard lock(mutex_);
  running_ = std::move(next);
  return {};
}

void Publisher::save(const RunningPlan& plan) const {
  if (folder_ == nullptr) return;
  const Status status = save_plan(folder_->path_of(kPlanFile), plan.plan(), plan.profiler.known());
  if (!status.ok()) log_warning("after a restart the plan may differ: {}", status.error().message);
}

std::shared_ptr<const RunningPlan> Publisher::running() const {
  const std::lock_guard lock(mutex_);
  return running_;
}

}  // namespace sketchcar
