#include "sidecar/planning/sources.h"

#include "promql/eval/evaluator.h"
#include "sidecar/upstream/http_upstream.h"

namespace sketchcar {
namespace {

constexpr std::size_t kProbesPerQuery = 64;
constexpr std::size_t kMaxSeriesInReply = 200'000;
/// With fewer samples to a series, the fixed part of its size would pass for theirs.
constexpr double kLeastSamplesPerSeries = 240;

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

// The store counts the bytes of samples only for all metrics together.
std::optional<double> mean_sample_size(const StoreStatus& store, const std::vector<MetricStatus>& metrics) {
  double samples = 0;
  for (const MetricStatus& metric : metrics) {
    if (metric.scrape_interval <= 0) continue;
    const Millis scrapes = metric.samples.total_length() / metric.scrape_interval;
    samples += static_cast<double>(metric.series) * static_cast<double>(scrapes);
  }
  if (samples <= kLeastSamplesPerSeries * static_cast<double>(store.series)) return std::nullopt;
  return static_cast<double>(store.sample_bytes) / samples;
}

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

void observe_store(const Store& store, Profiler& profiler) {
  const StoreStatus status = store.status();
  if (!status.is_settled) return;
  const std::vector<MetricStatus> metrics = store.metric_statuses();
  const std::optional<double> bytes_per_sample = mean_sample_size(status, metrics);
  for (const MetricStatus& metric : metrics) {
    if (metric.series == 0) continue;
    MetricProfile held{.series = static_cast<double>(metric.series), .bytes_per_sample = bytes_per_sample};
    if (metric.scrape_interval > 0) held.scrape_interval = metric.scrape_interval;
    profiler.observe(metric.name, held);
  }
}

}  // namespace sketchcar
