#pragma once

#include <optional>

#include "sidecar/engine.h"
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
  bool is_fed() const { return last_.has_value(); }

 private:
  std::optional<QueueCounts> feeding(const OwnMetrics& metrics) const;

  Engine& engine_;
  const int port_;
  std::optional<QueueCounts> last_;
  double run_ = 0;
  bool has_surplus_ = false;
  double most_received_unsent_ = 0;  // With one writer, received minus attempted never passes this.
  std::uint64_t partly_refused_requests_ = 0;
  Millis partly_refused_at_ = kStartOfTime;
  Millis surplus_seen_at_;
};

}  // namespace sketchcar
