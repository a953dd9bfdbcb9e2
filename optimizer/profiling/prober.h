#pragma once

#include <atomic>
#include <functional>
#include <limits>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "promql/eval/source.h"

namespace sketchcar {

/// Somewhere that statistics can be measured, and how hard it may be pressed.
struct ProfileSource {
  Upstream* upstream = nullptr;  ///< Called from `concurrency` threads at once.
  Millis time = 0;               ///< When expressions are evaluated.
  Dialect dialect;
  std::size_t concurrency = 1;
  std::size_t probes_per_query = 1;
  double max_samples = std::numeric_limits<double>::infinity();  ///< That one query may read.
  std::function<bool()> is_overdue;                              ///< Optional. Once true, no more is sent.
};

/// One question in PromQL, of which only the values matter and not the labels.
struct Probe {
  std::string promql;
  double samples = 0;          ///< About how many it reads.
  std::vector<double> values;  ///< The reply. Empty if that was, or if it failed or was never sent.
  bool is_answered = false;
};

/// Sends probes to one source, the cheapest first and many to a query. One caller at a time.
class Prober {
 public:
  /// `source` must outlive this.
  explicit Prober(const ProfileSource& source) : source_(source) {}

  /// Fills in `values`. A probe that fails costs the others in its query nothing, and a source that answers
  /// nothing at all is not asked again.
  void run(std::span<Probe> probes);

  /// The first thing that went wrong, for telling the user.
  Status status() const;

 private:
  using Batch = std::span<Probe* const>;

  std::vector<Batch> batches_of(Batch cheapest_first) const;
  void settle(Batch batch);
  Status ask(Batch batch) const;
  Result<Matrix> evaluate(const std::string& promql) const;
  void note(const Error& error);

  const ProfileSource& source_;
  std::atomic<bool> is_down_ = false;
  mutable std::mutex mutex_;  // Guards the next.
  Status status_;
};

}  // namespace sketchcar
