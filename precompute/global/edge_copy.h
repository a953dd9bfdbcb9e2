#pragma once

#include <map>

#include "precompute/global/stream_copy.h"

namespace sketchcar {

/// All that a hub holds of one edge. Threads: one writer, or any number of readers.
class EdgeCopy {
 public:
  using Streams = std::map<std::uint64_t, StreamCopy>;  // By PartPlan::id().

  const Streams& streams() const { return streams_; }
  TimeSet final_units(const PartPlan& plan) const;  // That are not in doubt.
  TimeRange span() const;
  std::size_t memory_bytes() const;

  void apply(const Shipment& shipment);
  /// As StreamCopy::doubt().
  void doubt(const std::function<bool(const PartPlan&)>& is_doubted);
  void keep_only(const std::function<bool(const PartPlan&)>& is_kept);
  /// With `spares_reach`, each stream keeps its own history before its last unit, as far as a query at `time`
  /// may need it. Frees the streams that are left with nothing.
  void drop_before(Millis time, bool spares_reach);

 private:
  Streams streams_;
};

}  // namespace sketchcar
