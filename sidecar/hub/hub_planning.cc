#include "sidecar/hub/hub_planning.h"

#include "precompute/global/summaries/summary.h"
#include "precompute/query_shape.h"
#include "precompute/tables/table_view.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

// Pushing a step costs what one view pays for it. So a query is pushed from its third view, and until it has
// gone unasked for as long as a view spans.
constexpr std::size_t kAsksToLearn = 3;
constexpr Millis kLongestPause = 15 * kMinute;
constexpr std::size_t kMostRows = 2000;
constexpr std::size_t kMostHabits = 5000;
constexpr std::size_t kMostTextBytes = 16 << 10;

/// A site's labels add no rows, and let the stream serve the queries that group by them too.
ExprPtr by_site_labels(const PartPlan& stream) {
  if (!stream.expr->as<Aggregate>() || summary_of(stream) != nullptr) return stream.expr;
  std::vector<std::string> names;
  for (const Label& label : stream.site) names.emplace_back(label.name);
  const ExprPtr finer = keeping_apart(stream.expr, names);
  return table_key(*finer) == table_key(*stream.expr) && view_of({.expr = finer}, *stream.expr) ? finer
                                                                                                : stream.expr;
}

}  // namespace

std::map<std::uint64_t, PartPlan> HubPlanning::Current::streams_at(const HubSite& site) const {
  std::map<std::uint64_t, PartPlan> streams;
  for (const auto& [id, stream] : plan.streams) {
    if (!site.site || !site.site->may_match(*stream.plan.expr)) continue;
    if (stream.need == HubStream::Need::kReplicated && site.edges.size() == 1) continue;
    if (stream.need == HubStream::Need::kWithTwin && !site.has_twin) continue;
    PartPlan local = stream.plan;
    local.expr = site.site->rewritten(local.expr);
    local.site = site.site->labels;
    local.expr = by_site_labels(local);
    if (!local.check().ok()) continue;
    PartPlan& shared = streams.try_emplace(local.id(), local).first->second;
    shared.max_epsilon = std::min(shared.max_epsilon, local.max_epsilon);
    shared.history = std::max(shared.history, local.history);
  }
  return streams;
}

HubPlanning::HubPlanning(const Settings& settings, const Dialect& dialect, const Fleet& fleet, Clock clock)
    : dialect_(dialect), fleet_(fleet), clock_(std::move(clock)), workload_(settings) {
  review();
}

void HubPlanning::configure(const Settings& settings) {
  const std::lock_guard lock(mutex_);
  workload_.defaults = settings.defaults;
  workload_.queries = settings.queries;
  released_.reset();
  ++changes_;
}

void HubPlanning::observe(const std::string& text, const Grid& grid, std::size_t rows) {
  const Millis now = clock_();
  const Millis history = ceil_to(std::max<Millis>(now - grid.start, 1), kHour);
  const std::lock_guard lock(mutex_);
  if (!workload_.learn.is_enabled || grid.count < 2 || grid.start % grid.step != 0 || grid.step < kSecond ||
      rows > kMostRows || text.size() > kMostTextBytes ||
      history > workload_.storage.planned_history() + kHour)
    return;
  if (habits_.size() >= kMostHabits && !habits_.contains({text, grid.step})) return;
  Habit& habit = habits_[{text, grid.step}];
  habit.asked_at = now;
  if (++habit.asks < kAsksToLearn || history <= habit.history ||
      (habit.history == 0 && learned_ >= workload_.learn.max_queries))
    return;
  learned_ += habit.history == 0 ? 1 : 0;
  habit.history = history;
  ++changes_;
}

std::vector<LearnedHubQuery> HubPlanning::review_habits(Millis now) {
  std::erase_if(habits_, [&](const auto& entry) {
    return now - entry.second.asked_at >
           std::min(std::max(entry.second.history, kLongestPause), workload_.learn.retire_after);
  });
  std::vector<LearnedHubQuery> learned;
  for (const auto& [key, habit] : habits_) {
    if (habit.history == 0) continue;
    learned.push_back(
        {{.expr = key.first, .options = workload_.defaults, .origin = "learned", .is_learned = true},
         habit.history});
    learned.back().settings.options.step = key.second;
    learned.back().settings.options.window.reset();
  }
  if (std::exchange(learned_, learned.size()) != learned.size()) ++changes_;
  return learned;
}

void HubPlanning::review() {
  std::shared_ptr<const SiteMap> sites = fleet_.sites();
  const Millis now = clock_();
  std::unique_lock lock(mutex_);
  const std::vector<LearnedHubQuery> learned = review_habits(now);
  changes_ += std::erase_if(distrusted_, [now](const auto& entry) { return entry.second < now; });
  if (changes_ == planned_changes_ && sites == current_->sites) return;
  const std::uint64_t changes = changes_;
  const Settings workload = workload_;
  const std::shared_ptr<const Current> last = current_;
  lock.unlock();
  auto next =
      std::make_shared<const Current>(plan_hub(workload, dialect_, sites->known, learned,
                                               [this](const Expr& expr) { return trusts_joins(expr); }),
                                      sites);
  if (!last || last->plan.id != next->plan.id) {
    log_info("plan {:016x} has {} streams, for {} queries and {} learned ones", next->plan.id,
             next->plan.streams.size(), workload.queries.size(), learned.size());
    for (const HubQuery& query : next->plan.queries) {
      if (!query.expr.ok())
        log_warning("{}: a hub cannot answer {}: {}", query.settings.origin, query.settings.expr,
                    query.expr.error().message);
    }
  }
  lock.lock();
  current_ = std::move(next);
  planned_changes_ = changes;
}

bool HubPlanning::is_pending() const {
  const std::shared_ptr<const SiteMap> sites = fleet_.sites();
  const std::lock_guard lock(mutex_);
  return changes_ != planned_changes_ || sites != current_->sites;
}

std::shared_ptr<const HubPlanning::Current> HubPlanning::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

std::shared_ptr<const HubPlanning::Released> HubPlanning::released() const {
  const std::lock_guard lock(mutex_);
  if (released_) return released_;
  std::string plan = plan_released_edges(workload_, dialect_).encode();
  const std::uint64_t id = ReleasedPlan::id_of(plan);
  return released_ = std::make_shared<const Released>(std::move(plan), id,
                                                      possible_released_streams(workload_, dialect_));
}

QueryOptions HubPlanning::options_for(const Expr& expr) const {
  const std::shared_ptr<const Current> now = current();
  if (const QueryOptions* const planned = now->plan.options_for(expr)) return *planned;
  const std::lock_guard lock(mutex_);
  return workload_.defaults;
}

bool HubPlanning::trusts_joins(const Expr& expr) const {
  const std::lock_guard lock(mutex_);
  return distrusted_.empty() || !distrusted_.contains(query_shape(expr));
}

void HubPlanning::distrust_joins(const Expr& expr) {
  const std::lock_guard lock(mutex_);
  if (distrusted_.size() < kMostHabits && distrusted_.try_emplace(query_shape(expr), clock_() + kDay).second)
    ++changes_;
}

}  // namespace sketchcar
