#pragma once

#include <mutex>

#include "precompute/global/edge_copy.h"
#include "precompute/global/hub.h"
#include "precompute/global/stream_match.h"
#include "precompute/threads/locks.h"

namespace sketchcar {

struct HubEdge {
  EdgeCopy copy;
  FramePosition applied;             ///< Of the last frame of the last whole batch.
  std::vector<Frame> pending;        ///< Those of the next batch so far.
  std::int64_t first_batch_end = 0;  ///< The sequence number at which this epoch's first batch ended.
  std::set<std::int64_t> retired;    ///< Instances that a newer process has replaced.
  std::optional<Millis> heard_at;

  const FramePosition& received() const { return pending.empty() ? applied : pending.back().position; }
};

/// Everything behind a Hub.
struct HubState {
  explicit HubState(HubOptions hub_options) : options(std::move(hub_options)) {
    for (const std::string& id : options.edges) edges[id];
  }

  bool is_alive(const HubEdge& edge) const {
    return edge.heard_at && options.clock() - *edge.heard_at <= options.silence_limit;
  }

  const HubOptions options;
  /// Held by whoever changes the rest, and enough for reading it. Taken first.
  std::mutex writer_mutex;
  /// Shared by queries, and exclusive only for the change itself.
  mutable FairSharedMutex mutex;

  std::uint64_t plan_id = 0;
  std::string encoded_plan;
  PrometheusVersion version;
  StreamsById streams;
  StreamMatcher matcher;  ///< Over `streams`.
  std::map<std::string, HubEdge, std::less<>> edges;
  std::size_t memory_bytes = 0;
};

}  // namespace sketchcar
