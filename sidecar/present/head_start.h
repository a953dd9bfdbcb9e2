#pragma once

#include <atomic>
#include <future>
#include <optional>
#include <stop_token>

#include "precompute/threads/worker_pool.h"
#include "sidecar/present/present.h"

namespace sketchcar {

/// Evaluates a query from the samples that have arrived, on a core that is idle, while Prometheus is asked
/// for its newest. Grafana ends a range on a whole step, so they mostly turn out to be all.
class HeadStart {
 public:
  /// The references must outlive this.
  HeadStart(Query query, const Store& store, const Present& present, const Caller& caller);
  HeadStart(const HeadStart&) = delete;
  HeadStart& operator=(const HeadStart&) = delete;
  ~HeadStart() { calling_off_.request_stop(); }

  /// The answer, if it rests on just the samples that `present` has fetched since. Call it once, if that
  /// succeeded.
  std::optional<Answer> finish();

 private:
  void run();
  std::optional<Answer> evaluate_from(const Tail& tail) const;

  Query query_;
  const Store& store_;
  const Present& present_;
  const std::shared_ptr<Allowance> memory_;
  std::atomic<bool> is_taken_ = false;
  std::stop_source calling_off_;
  std::promise<std::optional<Tail>> copying_;
  std::shared_future<std::optional<Tail>> arrived_ = copying_.get_future();
  std::optional<Answer> answer_;
  std::optional<Helpers> helpers_;  // Last, so that they have left before the rest goes.
};

}  // namespace sketchcar
