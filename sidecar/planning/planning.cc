#include "sidecar/planning/planning.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <utility>

#include "optimizer/learning/merge_queries.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr Millis kIdlePause = 20;
constexpr Millis kLookInterval = 2 * kSecond;
constexpr Millis kRetryPause = 2 * kSecond;

bool is_forwarded_alike(const StreamFacts& a, const StreamFacts& b) {
  return a.rules == b.rules && a.forwarding.why_all == b.forwarding.why_all;
}

std::vector<std::string> warnings_of(const Optimized& optimized) {
  std::vector<std::string> warnings = optimized.warnings;
  for (const PlannedQuery& query : optimized.plan.queries) {
    // What the stream does not carry is logged once for each metric, and not for each query.
    if (!query.why_forwarded || query.why_forwarded->code == ErrorCode::kNotCovered) continue;
    warnings.push_back(fmt::format("{}: not answered locally: {}: {}", query.origin, query.text,
                                   query.why_forwarded->message));
  }
  return warnings;
}

}  // namespace

Planning::Planning(const Settings& settings, Engine& engine, Clients clients, const DataFolder* folder,
                   Clock clock)
    : settings_(settings),
      engine_(engine),
      clients_(clients),
      clock_(std::move(clock)),
      publisher_(engine, clients.facts, folder, clock_),
      configured_(settings.queries),
      workload_(std::make_shared<const Settings>(settings)) {
  if (engine_.can_write_early()) {
    engine_.write_early(publisher_.provisional(workload_, configured_dialect(settings))->plan());
  }
}

Status Planning::follow(const StreamFacts& facts) {
  {
    const std::lock_guard lock(mutex_);
    has_drift_ |= !is_forwarded_alike(facts, facts_);
    facts_ = facts;
  }
  return publisher_.follow(facts, workload());
}

Status Planning::follow_saved_facts() {
  ASSIGN_OR_RETURN(StreamFacts facts, publisher_.follow_saved_facts(workload()));
  const std::lock_guard lock(mutex_);
  facts_ = std::move(facts);
  return {};
}

void Planning::configure(const QueryOptions& defaults, std::vector<QuerySettings> queries) {
  const std::lock_guard lock(mutex_);
  configured_ = std::move(queries);
  replace_workload(defaults);
}

void Planning::set_learned(std::vector<QuerySettings> queries) {
  const std::lock_guard lock(mutex_);
  learned_ = std::move(queries);
  replace_workload(workload_->defaults);
}

void Planning::replace_workload(const QueryOptions& defaults) {
  Settings next = settings_;
  next.defaults = defaults;
  next.queries = merge_queries(configured_, learned_, defaults);
  workload_ = std::make_shared<const Settings>(std::move(next));
}

std::shared_ptr<const Settings> Planning::workload() const {
  const std::lock_guard lock(mutex_);
  return workload_;
}

StreamFacts Planning::facts() const {
  const std::lock_guard lock(mutex_);
  return facts_;
}

Forwarding Planning::forwarding(const StreamFacts& facts, const Settings& workload) const {
  const std::shared_ptr<const EngineSetup> setup = engine_.setup();
  return forwarding_of(facts, workload, setup ? setup->ambiguous : Exclusions::Reasons());
}

bool Planning::is_pending() const {
  const std::shared_ptr<const RunningPlan> plan = running();
  const std::lock_guard lock(mutex_);
  return !plan || has_drift_ || profiled_workload_ != workload_ || profiled_dialect_ != plan->dialect;
}

Millis Planning::step() {
  if (!running() && clients_.facts == nullptr && !start_alone().ok())
    return kDay;  // The engine has said why.
  const std::shared_ptr<const RunningPlan> last = running();
  if (!last) return kIdlePause;
  if (!profiler_) profiler_.emplace(last->profiler.known(), settings_.profiling.interval);
  if (!is_pending()) look_for_drift(*last);
  if (!is_pending()) return kIdlePause;

  const Status status = replan(workload());
  if (is_aborted_) return kDay;
  const std::string error = status.ok() ? "" : status.error().message;
  if (!error.empty() && error != last_error_) log_warning("the new plan has to wait: {}", error);
  last_error_ = error;
  return status.ok() ? kIdlePause : kRetryPause;
}

Status Planning::start_alone() {
  return follow({configured_dialect(settings_), settings_.ingest.external_labels.value_or(ExternalLabels())});
}

ProfileSources Planning::sources_for(const Dialect& dialect, const HttpRequest& request) const {
  return {settings_, dialect, &engine_.store(), clients_.profiles, request, clock_, is_aborted_};
}

void Planning::look_for_drift(const RunningPlan& last) {
  const Millis now = clock_();
  if (now < next_look_) return;
  next_look_ = now + kLookInterval;
  profiler_->set_forwarding(forwarding(facts(), *last.workload));
  observe_store(engine_.store(), clients_.facts != nullptr, *profiler_);
  if (profiler_->has_due(now)) {
    const HttpRequest no_headers;
    const ProfileSources sources = sources_for(last.dialect, no_headers);
    note_profiling(profiler_->fetch(sources.all(), now));
  }
  if (const std::optional<std::string> drift = find_drift(considered_, profiler_->known())) {
    log_debug("planning again: {}", *drift);
    const std::lock_guard lock(mutex_);
    has_drift_ = true;
  }
}

Status Planning::replan(const std::shared_ptr<const Settings>& workload) {
  const std::shared_ptr<const RunningPlan> last = running();
  const bool has_upstream = clients_.facts != nullptr;
  // What was chosen with nothing measured has no claim to stay, so this is the plan that `plan` prints.
  const Plan* previous = has_upstream && last->profiler.known().metrics.empty() ? nullptr : &last->plan();
  const StreamFacts followed = facts();
  profiler_->set_forwarding(forwarding(followed, *workload));
  observe_store(engine_.store(), has_upstream, *profiler_);
  const HttpRequest no_headers;
  const ProfileSources sources = sources_for(last->dialect, no_headers);
  Optimized optimized;
  note_profiling(profiler_->inform(
      [&](Profiles& profiles) { optimized = optimize(*workload, last->dialect, profiles, previous); },
      sources.all(), clock_()));
  if (is_aborted_) return {};
  considered_ = profiler_->known();

  RETURN_IF_ERROR(publisher_.adopt(std::make_shared<const RunningPlan>(
      RunningPlan{workload, last->dialect, *profiler_, std::move(optimized)})));
  log_news(*running(), workload != profiled_workload_);
  // Adopting a plan has upstream asked about its new metrics.
  const bool is_outdated = forwarding(followed, *workload) != considered_.forwarding;

  const std::lock_guard lock(mutex_);
  profiled_workload_ = workload;
  profiled_dialect_ = last->dialect;
  has_drift_ = is_outdated || !is_forwarded_alike(followed, facts_);
  return {};
}

// A store that lacks the data is no cause for concern, and a query that fails now will mostly fail again.
void Planning::note_profiling(const Status& status) {
  if (status.ok() || clients_.profiles == nullptr || is_aborted_) return;
  const LogLevel level = std::exchange(has_logged_profiling_, true) ? LogLevel::kDebug : LogLevel::kWarning;
  write_log(level, "some statistics are not measured, and will be tried again: {}",
            fmt::make_format_args(status.error().message));
}

void Planning::log_news(const RunningPlan& plan, bool workload_is_new) {
  std::set<std::string> current;
  for (const std::string& warning : warnings_of(plan.optimized)) {
    if (current.insert(warning).second && !logged_warnings_.contains(warning)) log_warning("{}", warning);
  }
  logged_warnings_ = std::move(current);
  if (!workload_is_new) return;
  const std::vector<PlannedQuery>& queries = plan.plan().queries;
  const auto local = std::count_if(queries.begin(), queries.end(),
                                   [](const PlannedQuery& query) { return !query.why_forwarded; });
  log_info("planned {} of {} queries, over {} metrics, with {} tables", local, queries.size(),
           plan.plan().metrics.size(), plan.plan().tables.size());
}

Result<std::shared_ptr<const Explanation>> Planning::explain(const RunningPlan& plan, std::string_view query,
                                                             std::optional<Millis> step,
                                                             const HttpRequest& request) const {
  // Each holds a place among the queries, of which forwarded ones may hold half.
  const std::size_t most = std::max<std::size_t>(settings_.limits.max_concurrent_queries / 4, 1);
  const std::size_t ahead = explanations_++;
  const absl::Cleanup on_exit = [this] { --explanations_; };
  if (ahead >= most) {
    return make_error(ErrorCode::kUnavailable,
                      "{} explanations are in progress, which is a quarter of limits.max_concurrent_queries",
                      most);
  }
  const std::lock_guard one_at_a_time(explaining_);
  Settings workload = *plan.workload;
  if (step) workload.defaults.step = *step;
  Profiler profiler = plan.profiler;
  profiler.postpone_all();
  workload.queries.push_back({.expr = std::string(query)});
  profiler.set_forwarding(forwarding(facts(), workload));
  workload.queries.pop_back();
  const ProfileSources sources = sources_for(plan.dialect, request);
  Result<std::shared_ptr<const Explanation>> explanation = plan.optimized.explanation;
  const Status measured = profiler.inform(
      [&](Profiles& profiles) {
        explanation = explain_query(query, workload, plan.dialect, profiles, &plan.plan());
      },
      sources.all(), clock_());
  if (!measured.ok()) log_debug("an explanation lacks statistics: {}", measured.error().message);
  return explanation;
}

}  // namespace sketchcar
