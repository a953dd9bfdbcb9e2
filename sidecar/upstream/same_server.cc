#include "sidecar/upstream/same_server.h"

#include <absl/hash/hash.h>

#include <algorithm>

#include "promql/model/time_text.h"
#include "sidecar/backfill/remote_read.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMetricsCompared = 4;
constexpr std::size_t kFewSeries = 2000;

/// Stands for a set of samples, in whatever order and however often each is given.
class Fingerprint final : public SeriesSink {
 public:
  Status take_samples(const Labels& labels, SampleSpan samples) override {
    for (std::size_t i = 0; i < samples.size(); ++i)
      hashes.insert(absl::HashOf(labels, samples.times[i], std::bit_cast<std::uint64_t>(samples.values[i])));
    return {};
  }
  Status check_still_wanted() override { return {}; }

  std::set<std::size_t> hashes;
};

/// Those that reach furthest back, as another server is least likely to share them, unless they are large.
std::vector<MetricStatus> metrics_to_compare(const Store& store) {
  std::vector<MetricStatus> metrics = store.metric_statuses();
  std::erase_if(metrics, [](const MetricStatus& metric) { return !metric.samples.overlaps(metric.span); });
  std::ranges::sort(metrics, {}, [](const MetricStatus& metric) {
    return std::tuple(std::max(metric.series, kFewSeries), metric.name != "up",
                      floor_to(metric.span.first, kHour), SIZE_MAX - metric.series);
  });
  metrics.resize(std::min(metrics.size(),
                          !metrics.empty() && metrics.front().series > kFewSeries ? 1 : kMetricsCompared));
  return metrics;
}

}  // namespace

Status check_same_server(Engine& engine, HttpClient& upstream, const EngineSetup& setup) {
  for (const MetricStatus& metric : metrics_to_compare(engine.store())) {
    const TimeSet held = metric.samples.clipped(metric.span.clipped({kStartOfTime, metric.complete_until}));
    if (held.empty()) continue;
    // The oldest samples are left alone, since upstream may have let them expire.
    const TimeRange longest = *std::ranges::max_element(held.ranges(), {}, &TimeRange::length);
    for (const Millis end : {longest.last, longest.first + longest.length() / 2}) {
      const TimeRange range = longest.clipped({end - kMinute, end});
      Fingerprint ours;
      const Status read = engine.store()
                              .source(setup.dialect)
                              ->read_samples(whole_metric(metric.name), range,
                                             std::bind_front(&Fingerprint::take_samples, &ours));
      if (!read.ok()) continue;
      Fingerprint theirs;
      RETURN_IF_ERROR(remote_read(upstream, {{whole_metric(metric.name)}, range}, ReadMode::kChunks,
                                  setup.external_labels, theirs));
      if (ours.hashes == theirs.hashes) continue;
      log_warning(
          "upstream has other samples of {} at {} than are held, so it may be another server; all will be "
          "fetched again",
          metric.name, format_rfc3339(end));
      engine.fetch_again(kAllTime);
      return {};
    }
  }
  return {};
}

}  // namespace sketchcar
