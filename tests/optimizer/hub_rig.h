#pragma once

#include "optimizer/hub_planner.h"
#include "precompute/global/edge.h"
#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {

constexpr Millis kWindow = 10 * kMinute;
constexpr Millis kCheck = 5 * kSecond;

struct FleetOptions {
  std::vector<std::string> queries;
  QueryOptions query{.target = {.relative = 0.06, .delta = 0.01}, .step = kMinute, .window = kWindow};
  Hints hints;
  double epsilon = 0.05;
  Dialect dialect;
  bool has_external_labels = true;  ///< Then each edge has cluster="its id".
  std::string shared_cluster;       ///< Replaces the id there.
  bool declines_partial = false;
  std::size_t max_frame_bytes = 512 << 10;
};

/// A Prometheus's samples, and the edge beside it.
struct Site {
  std::string id;
  Dataset data;
  std::unique_ptr<StoreRig> store;
  std::unique_ptr<Edge> edge;
  Millis written_until = kEpoch - 1;
  bool is_cut_off = false;
  std::vector<std::string> sent;
};

/// Edges e0, e1 and so on, their hub, and a store that gets every sample and so knows the truth.
class Fleet {
 public:
  Fleet(std::vector<Dataset> shares, FleetOptions fleet_options);

  /// Moves the clocks, and gives each edge its samples.
  void write_until(Millis time);
  /// Delivers frames and replies until no edge has more to say.
  void exchange();
  /// Does both every `stride`, and then calls `each`.
  void run_until(Millis time, Millis stride = 15 * kSecond, const std::function<void()>& each = {});
  /// Does what a transport does with a reply.
  void take_reply(Site& site, const FrameReply& reply) const;

  /// A new process with an empty store, to which remote write sends everything again.
  void restart(Site& site);
  /// A new process with the same store.
  void restart_edge(Site& site);
  std::unique_ptr<Hub> make_hub() const;

  Result<Answer> ask(std::string_view text, const Grid& grid) const;
  Answer truth(std::string_view text, const Grid& grid);
  /// Whether the hub answers within the bound that it states, and lacks no edge.
  ::testing::AssertionResult is_right(std::string_view text, const Grid& grid);
  /// `pattern` with {} replaced by the time from `start` until now.
  std::string since(Millis start, std::string_view pattern) const;
  Grid present() const { return {now, 1, 1}; }

  FleetOptions options;
  Millis now = kEpoch;
  Settings settings;
  HubPlanning planning;
  std::vector<Site> sites;
  std::unique_ptr<Hub> hub;

 private:
  std::int64_t instances_ = 0;
  StoreRig oracle_;
  Dataset everything_;
  Millis oracle_until_ = kEpoch - 1;
};

/// Series p0, p1 and so on of `level`, in two services, every 5s from kEpoch.
Dataset made_of(int series, Millis length, const std::function<double(int series, int scrape)>& value);

/// Whether both have the same series, and values with the same bits.
::testing::AssertionResult are_identical(const Result<Answer>& one, const Result<Answer>& other);

/// The batch of a frame that holds a whole one.
Batch batch_of(std::string_view frame);

}  // namespace sketchcar::testing
