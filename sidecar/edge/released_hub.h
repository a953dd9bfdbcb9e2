#pragma once

#include "precompute/global/pusher.h"
#include "precompute/global/released/writer.h"

namespace sketchcar {

/// An edge's side of the talk with a hub of the first release, which sends its plan in reply to a frame that
/// has another. For one thread.
class ReleasedHub {
 public:
  /// `pusher` must outlive this, and is given the hub's streams.
  ReleasedHub(const wire::Report& head, Site site, double epsilon, Pusher& pusher, Millis now);

  const Site& site() const { return site_; }
  std::uint64_t plan_id() const { return static_cast<std::uint64_t>(head_.plan_id()); }
  PrometheusVersion version() const { return plan_.version; }

  std::vector<std::string> write(const Shipment& shipment, const StreamProgress& progress, Millis now);
  /// Returns whether the frames that are left of the last batch must be dropped. Fails if the frame that it
  /// answers is to be sent again.
  Result<bool> heed(std::string_view bytes, Millis now);

 private:
  void begin_epoch(Millis now);

  frames::Frame head_;
  const Site site_;
  const double epsilon_;
  Pusher& pusher_;
  ReleasedPlan plan_;
  std::optional<ReleasedWriter> writer_;
};

}  // namespace sketchcar
