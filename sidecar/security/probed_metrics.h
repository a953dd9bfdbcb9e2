#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "precompute/store.h"

namespace sketchcar {

/// Some series of one metric, few enough to be counted upstream every other second.
struct ProbedMetric {
  std::string metric;
  std::vector<Selector> selectors;    ///< The whole metric, or single series from all over it.
  std::set<std::string> label_names;  ///< Of some of the series that are held.
};

/// Which of the metrics that are held will be probed: `wanted`, then the largest that can be counted
/// whole, and a few of those that cannot. Cheap, and steady while the metrics grow a little.
std::vector<MetricStatus> choose_probed_metrics(std::vector<MetricStatus> held,
                                                const std::set<std::string>& wanted);
bool is_counted_whole(const MetricStatus& metric);

/// Reads the store within one window of time, as far as that is covered.
class ProbedMetricReader {
 public:
  /// `store` must outlive this.
  ProbedMetricReader(const Store& store, const Dialect& dialect, TimeRange window)
      : store_(store), dialect_(dialect), window_(window) {}

  bool can_read(const MetricStatus& metric) const;
  /// Visits every series. Gives no selector for a large metric that cannot be read.
  ProbedMetric probed_part_of(const MetricStatus& metric) const;
  /// How many of its series have a sample in the window, at least. Nothing where the store cannot say.
  std::optional<std::size_t> count(const ProbedMetric& probed, const MetricStatus& metric) const;

 private:
  TimeRange covered_part(const MetricStatus& metric) const;
  Result<Matrix> read(const Selector& selector, const MetricStatus& metric) const;

  const Store& store_;
  Dialect dialect_;
  TimeRange window_;
};

}  // namespace sketchcar
