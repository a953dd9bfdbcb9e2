#pragma once

#include "precompute/global/pusher.h"
#include "sidecar/hub/hub_queries.h"
#include "sidecar/hub/reception.h"
#include "sidecar/hub/wishes.h"
#include "tests/precompute/scratch_folder.h"
#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {

constexpr Millis kWindow = 10 * kMinute;
constexpr Millis kCheck = 5 * kSecond;

/// An edge with a real store, and no threads of its own.
class SimulatedEdge final : public SiteData {
 public:
  SimulatedEdge(std::string edge_id, Labels external_labels, Dataset samples, const Dialect& dialect,
                double epsilon);

  /// A new process with the same store.
  void restart();
  wire::Report hello() const;
  /// The reports that it makes of an order, unless it is unreachable.
  std::vector<wire::Report> obey(const wire::Order& order);
  /// The frames of one check.
  std::vector<wire::Report> check();

  Result<Answer> evaluate(const ExprPtr& expr, const Grid& grid) override;
  TimeSet held_times(const Expr& expr, const Grid& grid) override;
  Status read_samples(const Selector& selector, TimeRange range, const Source::TakeSamples& take) override;
  StreamProgress progress(const Selector& selector) override;

  const std::string id;
  Site site;
  std::vector<std::uint32_t> targets;
  Dataset data;
  StoreRig rig;
  bool is_reachable = true;
  bool takes_calls = true;  ///< Otherwise it fails them, so that only what it has pushed is of use.
  std::atomic<int> calls = 0;

 private:
  const double epsilon_;
  std::mutex mutex_;   // Lets calls come on any thread.
  wire::Report head_;  // Of its last frame.
  std::optional<Pusher> pusher_;
  std::optional<FrameCoder> coder_;
};

struct WorldOptions {
  std::vector<std::string> queries;  ///< Those that are planned.
  QueryOptions query{.target = {.relative = 0.06, .delta = 0.01}, .step = kMinute};
  double epsilon = 0.05;
  Dialect dialect;
  std::vector<Labels> labels;  ///< By edge. The rest have cluster="their id".
  HubSettings hub;
};

/// Edges e0, e1 and so on, and their hub, on one thread and one simulated clock.
class World final : public Downlink {
 public:
  /// All that a hub's process has.
  struct HubParts {
    HubParts(World& world, const Clock& clock);

    Fleet fleet;
    HubPlanning planning;
    Archive archive;
    Reception reception;
    Wishes wishes;
    HubQueries queries;
  };

  World(std::vector<Dataset> shares, WorldOptions world_options);

  Status send(const std::string& edge_id, const wire::Order& order) override;
  void restart_hub();
  /// Moves the clocks, and gives each edge its samples.
  void write_until(Millis time);
  /// Passes on wishes and frames until none is left.
  void exchange();
  /// Does both every `stride`, and then calls `each`.
  void run_until(Millis time, Millis stride = 15 * kSecond, const std::function<void()>& each = {});
  /// From now on the hub has only what is pushed.
  void refuse_calls();

  Result<Answer> ask(std::string_view text, const Grid& grid, bool must_be_exact = false) const;
  /// From every sample so far. Of replicas, that of the last with it.
  Answer truth(std::string_view text, const Grid& grid) const;
  /// Whether the hub answers within the bound that it states, and lacks no site.
  ::testing::AssertionResult is_right(std::string_view text, const Grid& grid) const;
  /// `pattern` with {} replaced by the time from `start` until now.
  std::string since(Millis start, std::string_view pattern) const;
  Grid present() const { return {now, 1, 1}; }
  std::uint64_t answer_bytes() const;

  WorldOptions options;
  std::atomic<Millis> now = kEpoch;
  Settings settings;
  ScratchFolder scratch;
  const DataFolder folder = *DataFolder::open(scratch.path());
  std::deque<SimulatedEdge> edges;
  std::optional<HubParts> hub;
  /// Brings a frame to the hub.
  std::function<void(const wire::Report&)> carry = [this](const wire::Report& frame) { deliver(frame); };

  void deliver(const wire::Report& report);

 private:
  Millis written_until_ = kEpoch - 1;
};

/// Series p0, p1 and so on of `level`, in two services, every 5s from kEpoch.
Dataset made_of(int series, Millis length, const std::function<double(int series, int scrape)>& value);

/// Whether both have the same series, and values with the same bits.
::testing::AssertionResult are_identical(const Result<Answer>& one, const Result<Answer>& other);
std::string refusal_of(const Result<Answer>& answer);

}  // namespace sketchcar::testing
