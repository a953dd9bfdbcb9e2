#include "sidecar/planning/sources.h"

#include <cmath>

#include "promql/eval/evaluator.h"
#include "sidecar/planning/running_plan.h"
#include "sidecar/upstream/http_upstream.h"

namespace sketchcar {
namespace {

constexpr std::size_t kProbesPerQuery = 64;
constexpr std::size_t kMaxSeriesInReply = 200'000;

class StoreEvaluator final : public Upstream {
 public:
  StoreEvaluator(const Store& store, const Dialect& dialect) : store_(store), dialect_(dialect) {}

  Result<Matrix> evaluate(const Expr& expr, const Grid& grid) override {
    return evaluate_exactly(make_expr(expr.node, expr.type), grid, dialect_, *store_.source(dialect_));
  }

 private:
  const Store& store_;
  Dialect dialect_;
};

}  // namespace

ProfileSources::ProfileSources(const Settings& settings, const Dialect& dialect, const Store* store,
                               HttpClient* upstream, const HttpRequest& request, const Clock& clock,
                               const std::atomic<bool>& is_aborted) {
  const ProfilingSettings& limits = settings.profiling;
  const Millis now = clock();
  const auto is_overdue = [clock, &is_aborted, caller = request.caller, deadline = now + limits.max_wait] {
    return is_aborted || caller.has_left() || clock() > deadline;
  };

  if (const std::optional<Millis> watermark = store != nullptr ? store->status().watermark : std::nullopt) {
    // Beside an upstream, a store that has fallen behind would only give old news.
    const Millis time = *watermark - settings.ingest.allowed_lateness;
    if (upstream == nullptr || now - *watermark <= settings.ingest.silence_limit) {
      evaluators_.push_back(std::make_unique<StoreEvaluator>(*store, dialect));
      sources_.push_back(
          {.upstream = evaluators_.back().get(), .time = time, .dialect = dialect, .is_overdue = is_overdue});
    }
  }
  if (upstream != nullptr) {
    const HttpUpstream::Options options{.timeout = limits.timeout, .max_points = kMaxSeriesInReply};
    evaluators_.push_back(std::make_unique<HttpUpstream>(*upstream, request, options));
    sources_.push_back({evaluators_.back().get(), now, dialect, limits.max_concurrent_queries,
                        kProbesPerQuery, static_cast<double>(limits.max_samples), is_overdue});
  }
}

void observe_store(const Store& store, bool has_upstream, Profiler& profiler) {
  const StoreStatus status = store.status();
  const std::map<std::string, MetricProfile>& known = profiler.known().metrics;
  std::map<std::string, MetricProfile> held;
  for (const MetricStatus& metric : store.metric_statuses()) {
    if (metric.series == 0) continue;
    auto series =
        std::ceil(static_cast<double>(metric.series) / (metric.has_histograms ? kHistogramWidth : 1));
    // Until backfill is done, the store may have only some of them.
    if (const auto before = known.find(metric.name);
        has_upstream && !status.is_settled && before != known.end())
      series = std::max(series, before->second.series.value_or(0));
    held[metric.name] = {series,
                         metric.scrape_interval > 0 ? std::optional(metric.scrape_interval) : std::nullopt,
                         metric.has_histograms};
  }
  profiler.observe(std::move(held), !has_upstream);
  profiler.set_active_series(static_cast<double>(status.series));
}

Forwarding forwarding_of(const StreamFacts& facts, const Settings& workload,
                         const Exclusions::Reasons& ambiguous) {
  if (!facts.forwarding.why_all.empty()) return {.why_all = facts.forwarding.why_all};
  if (facts.rules.empty() && ambiguous.empty()) return {};
  Forwarding forwarding{
      .why_unnamed = "a selector that names no metric may match series that remote write drops or changes"};
  const Exclusions::Rule unfaithful = unfaithful_metrics(facts, ambiguous);
  for (const std::string& metric : metrics_named(workload, facts.dialect)) {
    if (std::string reason = unfaithful(metric); !reason.empty())
      forwarding.by_metric.emplace(metric, std::move(reason));
  }
  return forwarding;
}

}  // namespace sketchcar
