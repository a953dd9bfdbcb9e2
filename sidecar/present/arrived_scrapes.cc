#include "sidecar/present/arrived_scrapes.h"

#include <algorithm>

namespace sketchcar {
namespace {

/// Without the samples of scrapes that Prometheus did not have yet.
SampleSpan as_of(std::span<const Millis> scraped, SampleSpan samples) {
  return samples.within({kStartOfTime, scraped.empty() ? kStartOfTime : scraped.back()});
}

std::size_t count_in(std::span<const Millis> times, TimeRange range) {
  return static_cast<std::size_t>(std::ranges::upper_bound(times, range.last) -
                                  std::ranges::lower_bound(times, range.first));
}

}  // namespace

std::optional<ArrivedScrapes> find_arrived(const Store& store, const SeriesChoice& choice, TimeRange range,
                                           const Scrapes& scrapes, Allowance& memory) {
  Instances late = scrapes.instances_with_news(range);
  FetchedSeries held;
  bool is_vouched = true;
  for (const std::string& metric : choice.metrics) {
    bool has_series = false;
    const auto is_scraped = [&](const Labels& labels, SampleSpan samples) {
      if (samples.empty()) return true;
      if (samples.times.back() < range.first - Scrapes::kLongestInterval) {
        // Unless it has ended, it may be pushed now and then.
        if (!is_stale(samples.values.back())) late.emplace(labels.get("instance"));
        is_vouched = is_vouched && is_stale(samples.values.back());
        return true;
      }
      const std::span<const Millis> scraped = scrapes.times_of(labels);
      samples = samples.within({range.first - Scrapes::kLongestInterval, range.last});
      if (!std::ranges::includes(scraped, samples.times)) return false;
      has_series = true;
      const SampleSpan newest = samples.within(range);
      const bool has_ended = newest.empty() && is_stale(samples.values.back());
      if (!has_ended && newest.size() != count_in(scraped, range)) late.emplace(labels.get("instance"));
      return memory.keep(2 * FetchedSeries::bytes_for(count_in(scraped, range))).ok() &&
             (newest.empty() || held.add(labels, newest));
    };
    if (!store.visit_newest(SeriesChoice{{metric}, choice.filters}.selector(), range, is_scraped) ||
        !has_series)
      return std::nullopt;
  }

  ArrivedScrapes arrived{.rest = choice, .is_rest_vouched = is_vouched};
  for (std::size_t i = 0; i < held.size(); ++i) {
    if (!late.contains(held.labels(i).get("instance"))) arrived.whole.add(held.labels(i), held.samples(i));
  }
  arrived.rest.instances = std::move(late);
  return arrived;
}

bool add_rest(ArrivedScrapes& arrived, const FetchedSeries& fetched, TimeRange range,
              const Scrapes& scrapes) {
  const Selector rest = arrived.rest.selector();
  for (std::size_t i = 0; i < fetched.size(); ++i) {
    const Labels& labels = fetched.labels(i);
    if (!rest.matches(labels)) continue;
    const std::span<const Millis> scraped = scrapes.times_of(labels);
    const SampleSpan all = fetched.samples(i).within(range);
    if (all.empty()) continue;
    const SampleSpan samples = as_of(scraped, all);
    if (samples.empty() || !std::ranges::includes(scraped, samples.times)) return false;
    arrived.whole.add(labels, samples);
  }
  return true;
}

}  // namespace sketchcar
