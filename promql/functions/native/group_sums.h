#pragma once

#include <map>

#include "promql/functions/group_index.h"
#include "promql/functions/native/mixed_series.h"
#include "promql/functions/native/workspace.h"
#include "promql/model/matrix.h"

namespace sketchcar {

/// The histograms' part of `sum` or `avg`.
class GroupSums {
 public:
  GroupSums(const Aggregate& aggregate, std::size_t steps, HistogramWorkspace& workspace)
      : aggregate_(aggregate),
        steps_(steps),
        workspace_(workspace),
        index_(aggregate.grouping),
        claim_(&workspace.allowance) {}

  /// Adds the histograms among `values`, and keeps no reference to them.
  Status add(const Labels& labels, std::span<const double> values);
  /// The rates of a run of windows in which a counter has one layout and no reset.
  struct PlainRates {
    const Histogram& layout;
    std::span<const HistogramColumn> columns;
    bool with_buckets;
    std::size_t first_step;
    std::span<const std::uint32_t> from;  ///< As in PlacedWindows.
    const std::uint32_t* to;
    const double* factors;
  };
  /// A want of memory spends the allowance.
  void add_rates(const Labels& labels, const PlainRates& rates);

  /// Joins the sums to `floats`, the same aggregation of the other values. Call it once.
  Result<Matrix> finish(Matrix floats);

 private:
  struct Sum {
    Histogram total;
    std::size_t count = 0;
    bool is_void = false;  // Its terms do not add up.
  };
  /// The sums of the rates that have one layout.
  struct RateSums {
    Histogram layout;
    std::vector<std::uint32_t> terms;
    std::map<std::pair<HistogramColumn::Role, int>, std::vector<double>> columns;
  };
  struct Group {
    Labels labels;
    std::vector<Sum> by_step;
    std::vector<RateSums> rates;
  };

  Group* group_of(const Labels& labels);
  /// `term` is the sum of `count` rows.
  void add_term(const Histogram& term, std::size_t count, std::string_view metric_name, Sum& sum);
  void add_up(const RateSums& rates, Group& group);

  const Aggregate& aggregate_;
  const std::size_t steps_;
  HistogramWorkspace& workspace_;
  GroupIndex index_;
  std::vector<Group> groups_;
  std::vector<double> scratch_;
  Claim claim_;
  std::size_t bytes_ = 0;
};

}  // namespace sketchcar
