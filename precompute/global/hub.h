#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "precompute/global/frame.h"
#include "promql/eval/evaluator.h"

namespace sketchcar {

struct HubOptions {
  std::vector<std::string> edges;
  Millis silence_limit = kMinute;  ///< An edge that sends nothing for this long is taken for dead.
  bool declines_partial = false;   ///< Otherwise an answer that lacks an edge carries a warning.
  std::size_t memory_limit_bytes = std::numeric_limits<std::size_t>::max();
  std::size_t max_batch_bytes = std::size_t{256} << 20;
  Clock clock = system_now;
};

struct EdgeStatus {
  std::string id;
  std::optional<Millis> heard_at;  ///< By the hub's clock.
  bool is_alive = false;
  std::optional<Millis> front;  ///< How far its samples had come.
  FramePosition position;
  std::size_t memory_bytes = 0;
};

/// A windowed stream's values over all edges: sums of their norms, and the least of their smallest.
using HubProfiles = std::map<std::uint64_t, StreamProfile>;

struct HubState;

/// Merges what edges send, and answers queries over all of them. Every method is safe on any thread.
class Hub {
 public:
  /// How a frame came.
  enum class Route {
    kDirect,  ///< From an edge that awaits the reply. One made under another plan is refused.
    kBroker,  ///< Acknowledged already. Under another plan, the streams that this plan shares still apply.
    kOwnLog,  ///< Likewise, but it is no sign of life, and it may be a checkpoint.
  };
  /// Makes a frame durable. It is called before a frame is applied, and only for those that are.
  using Persist = std::function<Status(std::string_view frame)>;

  explicit Hub(HubOptions options);
  ~Hub();

  /// Keeps the streams that still apply. With `share`, this hub holds only the streams with those ids.
  void set_plan(const HubPlan& plan, const std::optional<std::set<std::uint64_t>>& share = std::nullopt);

  /// Applies a frame at most once, and only in its turn. Safe on any bytes.
  /// A frame that has waited in a broker shows only that its edge was alive at `came_at`.
  FrameReply receive(std::string_view bytes, Route route, const Persist& persist = {},
                     std::optional<Millis> came_at = std::nullopt);
  /// Gives `write` frames that, received by a new hub as kOwnLog, make it equal to this one. Then calls
  /// `finish`. No frame is applied in between, so the result can replace a log.
  Status checkpoint(const Persist& write, const std::function<Status()>& finish);
  /// Frees what is past retention. Call it every few minutes.
  void maintain();

  /// As evaluate(), but warnings name the edges that the answer lacks.
  Result<Answer> evaluate(const Query& query) const;
  /// Moves the start of each range in an instant query to a boundary of the windows that hold its metric, so
  /// that `[1h]` means "this hour so far". The sentence for `infos` is empty if nothing moved.
  std::pair<ExprPtr, std::string> from_boundary(const ExprPtr& expr, Millis time) const;

  std::vector<EdgeStatus> edge_statuses() const;
  HubProfiles profiles() const;  // By StreamPlan::subject().

 private:
  std::unique_ptr<HubState> state_;
};

}  // namespace sketchcar
