#pragma once

#include "precompute/global/released/reader.h"
#include "sidecar/hub/hub_log.h"
#include "sidecar/hub/hub_planning.h"

namespace sketchcar {

/// Takes the frames of edges into their copies, and keeps those within their limits and across restarts.
/// maintain() is for one thread; the rest is safe on any.
class Archive {
 public:
  /// Replays the log. The references must outlive this.
  Archive(const Settings& settings, const DataFolder& folder, PrometheusVersion version, Fleet& fleet,
          const HubPlanning& planning, Clock clock);

  /// Applies a frame at most once, and only in its turn; or else has the edge start an epoch. Fails if it
  /// cannot be saved. Safe on any frame.
  Status take(HubEdge& edge, const wire::Report& frame);
  /// Likewise. An edge that awaits the reply has a frame of another plan refused; otherwise that applies too.
  frames::Reply take_released(HubEdge& edge, const frames::Frame& frame, bool is_awaited);

  /// Returns how long to wait before the next time.
  Millis maintain();
  std::size_t memory_bytes() const { return memory_bytes_; }
  StorageStatus status() const { return log_.status(); }

 private:
  /// How far one edge's frames have come.
  struct Turn {
    std::int64_t instance = 0;
    std::int64_t epoch = 0;
    std::int64_t sequence = 0;
    std::string payload;
    std::optional<FrameCoder> coder;  // Nothing once a frame of the epoch is lost.
    std::optional<ReleasedReader> released;
  };

  void restore(std::string_view record);
  // These require `mutex_`, once there are other threads.
  Result<std::vector<StreamUpdate>> read_released(HubEdge& edge, const frames::Frame& frame,
                                                  const ReleasedStreams& known);
  Status keep(HubEdge& edge, const Shipment& shipment);
  Status save_all(const HubLog::Write& write);
  void expire();

  const Settings& settings_;
  const PrometheusVersion version_;
  Fleet& fleet_;
  const HubPlanning& planning_;
  const Clock clock_;
  std::atomic<std::size_t> memory_bytes_ = 0;
  std::mutex mutex_;  // Guards the rest, and is held by whoever applies a frame.
  HubLog log_;
  std::map<std::string, Turn> turns_;
  bool is_replaying_ = true;
  bool has_unlogged_ = false;  // What came through a broker, which keeps it meanwhile.
  Millis checkpoint_at_ = 0;
  Millis expired_at_ = kStartOfTime;
};

}  // namespace sketchcar
