#pragma once

#include "precompute/store.h"
#include "promql/eval/evaluator.h"
#include "sidecar/present/shared_reads.h"

namespace sketchcar {

/// What one query reads of the times whose samples may still be on their way.
class Present {
 public:
  /// `store` must outlive this.
  Present(const Query& query, const Store& store);

  /// The first time at which the query reads any of that, or kEndOfTime.
  Millis first_step() const { return first_step_; }

  /// Gets those samples as Prometheus had them at one moment after `since`. If this fails, tail() still keeps
  /// the query from reading them here.
  Status fetch(SharedReads& reads, Moment since, const ExternalLabels& external_labels, const Caller& caller);

  const Tail& tail() const { return tail_; }

  /// Whether remote write has come so far that the store is likely to have all those samples.
  bool may_have_arrived() const;
  /// A tail of the store's own samples, unless `memory` is spent or it is called off. It may run beside
  /// fetch().
  std::optional<Tail> copy_arrived(Allowance& memory, const std::stop_token& call) const;
  /// Whether fetch() has got just the samples of that tail.
  bool confirms(const Tail& arrived) const;

 private:
  using Parts = std::vector<std::shared_ptr<const FetchedSeries>>;

  /// Takes what it can from the store. Gives nothing where the scrapes do not show what that is.
  std::optional<Parts> fetch_late_targets(SharedReads& reads,
                                          const std::vector<SharedReads::Request>& requests);
  /// As in SharedReads::Request.
  Millis streamed_until(const SeriesChoice& choice) const;
  bool are_last_points_cheaper(const std::vector<SharedReads::Request>& requests) const;
  void add_read(const Selector& selector, TimeRange first_window, Millis last_end);

  const Store& store_;
  const Grid grid_;
  Millis first_step_ = kEndOfTime;
  bool reads_unkept_metric_ = false;
  Millis longest_window_ = 0;
  const bool is_aggregated_;
  Millis incomplete_from_ = kEndOfTime;
  TimeRange range_;  // What the query reads from there on.
  std::vector<SeriesChoice> choices_;
  std::shared_ptr<Allowance> memory_;  // For what the tail has copied from the store.
  Tail tail_;
};

}  // namespace sketchcar
