#include "sidecar/present/scrapes.h"

#include <algorithm>

namespace sketchcar {
namespace {

constexpr const char* kUp = "up";
constexpr const char* kSeriesAdded = "scrape_series_added";
/// Series that come back after a failed or empty scrape do not count as added, but they change this or `up`.
constexpr const char* kSampleCount = "scrape_samples_post_metric_relabeling";

std::pair<std::string_view, std::string_view> target_of(const Labels& series) {
  return {series.get("job"), series.get("instance")};
}

}  // namespace

const SeriesChoice& Scrapes::reports() {
  static const SeriesChoice choice{.metrics = {kUp, kSeriesAdded, kSampleCount}};
  return choice;
}

Scrapes::Scrapes(const FetchedSeries& reports) : reports_(reports) {
  // Anyone can push an `up`, but only a scrape reports the series that it added.
  for (std::size_t i = 0; i < reports.size(); ++i) {
    if (reports.labels(i).metric_name() != kSeriesAdded) continue;
    std::vector<Millis>& times = times_[target_of(reports.labels(i))];
    const std::span<const Millis> added = reports.samples(i).times;
    const auto middle = times.insert(times.end(), added.begin(), added.end());
    std::inplace_merge(times.begin(), middle, times.end());
  }
}

std::span<const Millis> Scrapes::times_of(const Labels& series) const {
  const auto found = times_.find(target_of(series));
  return found != times_.end() ? found->second : std::span<const Millis>();
}

Instances Scrapes::instances_with_news(TimeRange range) const {
  Instances instances;
  for (std::size_t i = 0; i < reports_.size(); ++i) {
    const SampleSpan report = reports_.samples(i);
    const bool counts_added = reports_.labels(i).metric_name() == kSeriesAdded;
    for (std::size_t at = 0; at < report.size(); ++at) {
      if (!range.contains(report.times[at])) continue;
      if (at == 0 || report.values[at] != (counts_added ? 0 : report.values[at - 1]))
        instances.emplace(reports_.labels(i).get("instance"));
    }
  }
  return instances;
}

}  // namespace sketchcar
