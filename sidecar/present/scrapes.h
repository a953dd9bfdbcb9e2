#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <vector>

#include "precompute/tail.h"
#include "sidecar/present/series_choice.h"

namespace sketchcar {

/// The scrapes that Prometheus had at one moment. Each is committed whole, with a few series that report on
/// it, so those vouch for all of a target's series at a small part of their price. Recorded and pushed
/// series, and those with timestamps of their own, have no such record.
class Scrapes {
 public:
  static const SeriesChoice& reports();
  /// How far before a stretch the reports must start, to hold the scrape before it.
  static constexpr Millis kLongestInterval = 5 * kMinute;

  /// Keeps views of `reports`.
  explicit Scrapes(const FetchedSeries& reports);

  /// The times at which the target of `series` was scraped, in order.
  std::span<const Millis> times_of(const Labels& series) const;
  /// The `instance` of each target at which a series may have begun, or come back, in `range`.
  Instances instances_with_news(TimeRange range) const;

 private:
  const FetchedSeries& reports_;
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, std::vector<Millis>> times_;
};

}  // namespace sketchcar
