#pragma once

#include <optional>
#include <string>

#include "promql/parser/ast.h"

namespace sketchcar {

// A statistic that nothing has supplied stays empty. It is never taken for zero.

struct MetricProfile {
  std::optional<double> series;
  std::optional<Millis> scrape_interval;
  std::optional<double> bytes_per_sample;  ///< As stored here, once some have been.
};

/// What one instant-vector expression gave when it was evaluated.
struct ResultProfile {
  std::optional<double> groups;    ///< How many series: N_g, for an aggregation.
  std::optional<double> l1;        ///< The sum of the magnitudes of their values.
  std::optional<double> l2;        ///< The root of the sum of their squares.
  std::optional<double> smallest;  ///< The least of their values, sign included.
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
};

/// Knows nothing.
class NoProfiles final : public Profiles {
 public:
  MetricProfile metric(const std::string&) override { return {}; }
  ResultProfile size(const ExprPtr&) override { return {}; }
  ResultProfile values(const ExprPtr&) override { return {}; }
};

}  // namespace sketchcar
