#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "optimizer/hub_planner.h"
#include "precompute/store.h"
#include "sidecar/hub/hub_log.h"

namespace sketchcar {

/// What has come from one edge since this process started.
struct EdgeTraffic {
  std::uint64_t frames = 0;
  std::uint64_t bytes = 0;
  std::uint64_t resyncs = 0;
};

/// A Hub, kept on a plan for its settings, and with a log unless a broker keeps its frames.
/// maintain() is for one thread; the rest is safe on any.
class HubEngine {
 public:
  struct Receipt {
    std::string edge_id;  ///< Empty for bytes that are no frame.
    FrameReply reply;
  };

  /// Plans, and replays the log. Requires `settings.hub`. The references must outlive this.
  HubEngine(const Settings& settings, const DataFolder& folder, const Clock& clock);

  /// Takes the queries and their defaults from `settings`.
  void configure(const Settings& settings);
  /// `came_at` is for a frame that has been waiting in a broker.
  Receipt receive(std::string_view frame, std::optional<Millis> came_at = std::nullopt);
  /// Tends the log, frees old state, and sizes sketches anew. Returns how long to wait before the next time.
  Millis maintain();

  const Hub& hub() const { return hub_; }
  const Dialect& dialect() const { return dialect_; }
  AccuracyTarget target_for(const Expr& expr) const { return targets_.target_for(expr); }
  std::shared_ptr<const HubPlanning> planning() const;
  std::map<std::string, EdgeTraffic> traffic() const;
  StorageStatus storage_status() const { return log_ ? log_->status() : StorageStatus(); }

 private:
  bool has_broker() const { return !settings_.hub->url.empty(); }
  void replan(const HubProfiles& profiles);  // Requires `replanning_`.
  void log_queries() const;

  const Settings& settings_;
  const DataFolder& folder_;
  const Clock clock_;
  const Dialect dialect_;
  Hub hub_;
  Store targets_;  // Holds no samples; it matches a query with the planned one of which it is a variant.
  std::optional<HubLog> log_;
  Millis next_maintenance_ = 0;

  std::mutex replanning_;  // Guards the next.
  Settings workload_;

  mutable std::mutex mutex_;  // Guards the rest.
  std::shared_ptr<const HubPlanning> planning_;
  std::map<std::string, EdgeTraffic> traffic_;
};

}  // namespace sketchcar
