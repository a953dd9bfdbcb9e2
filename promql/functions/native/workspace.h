#pragma once

#include <memory>
#include <span>

#include "promql/functions/notes.h"
#include "promql/model/allowance.h"
#include "promql/model/histogram_pool.h"

namespace sketchcar {

/// What all the work on native histograms in one query shares. For one thread.
class HistogramWorkspace {
 public:
  /// Under histogram_count, histogram_sum and histogram_avg, Prometheus reads samples without their buckets.
  /// `may_skip_buckets` says that the query has one of those. The references must outlive this.
  HistogramWorkspace(const Dialect& server, bool may_skip_buckets, Notes& query_notes,
                     Allowance& query_allowance)
      : dialect(server),
        notes(query_notes),
        allowance(query_allowance),
        may_skip_buckets_(may_skip_buckets) {}

  /// What an addition is part of, as the warnings put it.
  struct Purpose {
    std::string_view activity;
    std::string_view metric_name;
    std::string_view operator_name;  ///< Of a binary operator.
  };
  /// Whether `more` can be added to `total`. Warns if not.
  bool can_add(const Histogram& total, const Histogram& more, const Purpose& purpose);
  /// Adds one term of a sum, if it can.
  bool add(Histogram& total, const Histogram& more, const Purpose& purpose, double sign = 1);
  /// Whether Prometheus may warn of a sum in which only some terms follow a reset.
  bool minds_conflicts() const { return may_skip_buckets_ && dialect.since(3, 7); }
  /// Turns the sum of `count` histograms into their mean.
  void take_mean(Histogram& total, std::size_t count);
  bool is_reset(const Histogram& previous, const Histogram& histogram) const;
  bool are_equal(const Histogram& a, const Histogram& b);

  /// Has the query fail with kUnsupported, where `what` depends on how Prometheus has stored its samples.
  void give_up(std::string_view what);
  /// Counts the pool's growth. Fails as the allowance does, or after give_up().
  Status check();

  const Dialect& dialect;
  Notes& notes;
  Allowance& allowance;
  const std::shared_ptr<HistogramPool> pool = std::make_shared<HistogramPool>();
  /// With no Prometheus to ask, one way of storing the samples is as right as another.
  bool has_upstream = false;

 private:
  void check_cancelling(const Histogram& total);

  const bool may_skip_buckets_;
  std::size_t counted_bytes_ = 0;
  Status status_;
};

/// Makes the histograms among `values` absent, and returns whether there were any.
bool drop_histograms(std::span<double> values);

}  // namespace sketchcar
