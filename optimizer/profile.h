#pragma once

#include <map>
#include <optional>
#include <string>

#include "promql/parser/ast.h"

namespace sketchcar {

// A statistic that nothing has supplied stays empty. It is never taken for zero.

/// How many numbers a native histogram is taken to have, each of which is kept as a series or a row.
constexpr double kHistogramWidth = 64;

struct MetricProfile {
  std::optional<double> series;  ///< 0 where it is shown to have none.
  std::optional<Millis> scrape_interval;
  bool has_histograms = false;  ///< Native ones. Only a store tells.
};

/// What one instant-vector expression gave when it was evaluated.
struct ResultProfile {
  std::optional<double> groups;    ///< How many series: N_g, for an aggregation.
  std::optional<double> l1;        ///< The sum of the magnitudes of their values.
  std::optional<double> l2;        ///< The root of the sum of their squares.
  std::optional<double> smallest;  ///< The least of their values, sign included.
};

/// What the stream does not carry faithfully, and so only upstream can answer. An empty reason is none.
struct Forwarding {
  std::string why_all;
  std::string why_unnamed;  ///< For a selector that names no metric.
  std::map<std::string, std::string> by_metric;

  friend bool operator==(const Forwarding&, const Forwarding&) = default;
};

/// What the optimizer knows about the data. Answers come from memory, so planning never waits.
/// An implementation may note what it is asked, find that out, and have the workload planned again.
class Profiles {
 public:
  virtual ~Profiles() = default;
  virtual MetricProfile metric(const std::string& name) = 0;
  /// Only `groups` is wanted, which is cheap to find.
  virtual ResultProfile size(const ExprPtr& expr) = 0;
  /// Every statistic is wanted, for a guarantee that depends on the values.
  virtual ResultProfile values(const ExprPtr& expr) = 0;
  /// Of all metrics, planned or not.
  virtual std::optional<double> active_series() const { return std::nullopt; }
  virtual Forwarding forwarding() const { return {}; }
};

/// Knows nothing.
class NoProfiles final : public Profiles {
 public:
  MetricProfile metric(const std::string&) override { return {}; }
  ResultProfile size(const ExprPtr&) override { return {}; }
  ResultProfile values(const ExprPtr&) override { return {}; }
};

}  // namespace sketchcar
