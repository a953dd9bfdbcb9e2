#pragma once

#include <map>
#include <string>

#include "sidecar/engine/engine.h"
#include "sidecar/upstream/own_metrics.h"

namespace sketchcar {

/// Holds what upstream says that it has sent against what has come. That shows samples that are lost or held
/// up, and a second writer, well before their times count as complete. One thread at a time.
class QueueWatch {
 public:
  /// A second writer counts as gone after so long. If it is not, it is found again in time.
  static constexpr Millis kSecondWriterMemory = 2 * kMinute;

  /// What had come just before upstream was asked, and just after.
  struct Received {
    std::uint64_t before = 0;
    std::uint64_t after = 0;
    std::uint64_t partly_refused_requests = 0;
  };

  /// `port` is the one that upstream writes to. `engine` must outlive this.
  QueueWatch(Engine& engine, int port, Millis now) : engine_(engine), port_(port), surplus_seen_at_(now) {}

  void observe(const OwnMetrics& metrics, const Received& received, Millis now);
  /// Call it whether or not upstream answers.
  void tick(Millis now);
  /// Whether one of upstream's queues seemed to lead here when it was last observed.
  bool is_fed() const { return !routes_.empty(); }

 private:
  /// The queues that have one URL.
  struct Route {
    QueueCounts counts;
    double most_received_unsent =
        0;  ///< If it is the only writer, received minus attempted never passes this.
    bool has_surplus = false;
  };

  std::map<std::string, Route> routes_leading_here(const OwnMetrics& metrics) const;
  void heed_failures(const QueueCounts& before, const QueueCounts& counts, Millis now);

  Engine& engine_;
  const int port_;
  double run_ = 0;
  std::map<std::string, Route> routes_;  // By URL.
  std::uint64_t partly_refused_requests_ = 0;
  Millis partly_refused_at_ = kStartOfTime;
  Millis surplus_seen_at_;
};

}  // namespace sketchcar
