#include "sidecar/planning/publisher.h"

#include <algorithm>

#include "config/values.h"
#include "config/workload/inventory.h"
#include "sidecar/storage/data_folder.h"
#include "sidecar/support/log.h"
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

Status review_skipped_files(const Settings& settings, const DataFolder& folder) {
  if (settings.upstream || settings.hub || !settings.inventory || settings.inventory->faults.empty())
    return {};
  const Plan last = saved_in(&folder).value_or(SavedPlan()).plan;
  const auto has_panes = [](const MetricPlan& metric) { return metric.panes.has_value(); };
  if (last.tables.empty() && std::ranges::none_of(last.metrics, has_panes)) return {};
  return invalid_config(
      "{}; mend or remove that file: with no upstream, skipping it could drop the only copy of its queries' "
      "past",
      settings.inventory->faults.front());
}

Publisher::Publisher(Engine& engine, HttpClient* upstream, const DataFolder* folder, Clock clock)
    : engine_(engine),
      upstream_(upstream),
      folder_(folder),
      clock_(std::move(clock)),
      saved_(saved_in(folder)),
      saved_facts_(folder != nullptr && upstream != nullptr ? load_facts(*folder) : std::nullopt),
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
  if (facts_ && !facts.labels_like(*facts_) && !state_is_tainted_) {
    // Until this was noticed, series were stored under labels that Prometheus does not have.
    log_info("upstream's external labels or write relabelling changed; all state will be fetched again");
    state_is_tainted_ = true;
    fidelity_.reset();
  }
  RETURN_IF_ERROR(fidelity_.refresh(facts, clock_()));
  const bool were_remembered = std::exchange(are_facts_remembered_, false);
  const bool is_news = facts != facts_ || were_remembered || facts_are_new_;
  if (const auto setup = engine_.setup(); !is_news && setup && setup->ambiguous == fidelity_.ambiguous())
    return {};
  facts_are_new_ = is_news;
  facts_ = facts;
  const std::shared_ptr<const RunningPlan> last = running();
  return publish(last && last->dialect == facts.dialect ? last
                                                        : provisional(std::move(workload), facts.dialect));
}

Result<StreamFacts> Publisher::follow_saved_facts(std::shared_ptr<const Settings> workload) {
  const std::lock_guard lock(publishing_);
  if (facts_ || !saved_facts_) return Error{ErrorCode::kUnavailable, "upstream has never described itself"};
  facts_ = saved_facts_->stream;
  fidelity_.reset(saved_facts_->ambiguous);
  facts_are_new_ = are_facts_remembered_ = true;
  RETURN_IF_ERROR(publish(provisional(std::move(workload), facts_->dialect)));
  return *facts_;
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
  const Exclusions::Reasons& ambiguous = fidelity_.ambiguous();
  const bool plan_is_new = next != running();
  const std::shared_ptr<const EngineSetup> setup = engine_.setup();
  if (!plan_is_new && !facts_are_new_ && setup && setup->ambiguous == ambiguous) return {};

  // Saved first, so that the manifest lists nothing of which they know nothing.
  if (plan_is_new) save(*next);
  if (upstream_ != nullptr) save(SavedFacts{facts, ambiguous});
  RETURN_IF_ERROR(
      engine_.adopt({facts.dialect, next->plan(), facts.external_labels, unfaithful_metrics(facts, ambiguous),
                     ambiguous, describe(facts.rules), facts.forwarding, are_facts_remembered_},
                    state_is_tainted_ ? Engine::State::kDiscard : Engine::State::kKeep));
  facts_are_new_ = false;
  state_is_tainted_ = false;
  const std::lock_guard lock(mutex_);
  running_ = std::move(next);
  return {};
}

void Publisher::save(const SavedFacts& facts) {
  if (folder_ == nullptr || facts == saved_facts_) return;
  saved_facts_ = facts;
  if (const Status status = save_facts(*folder_, facts); !status.ok())
    log_warning("after a restart nothing is answered until upstream is: {}", status.error().message);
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
