// A seeded simulation of a bad network and of restarts on both sides.

#include <random>

#include "tests/optimizer/hub_rig.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kStride = 20 * kSecond;
constexpr Millis kFaultsEnd = kEpoch + 4 * kMinute;
constexpr Millis kEnd = kFaultsEnd + 2 * kMinute;
constexpr Grid kClosed{kEpoch + kMinute, kMinute, 5};

Fleet small_fleet(std::size_t edges, double epsilon, std::size_t max_frame_bytes) {
  FleetOptions options{.queries = {"quantile_over_time(0.5, level[1m])", "sum_over_time(level[1m])",
                                   "sum(count_over_time(level[30s]))"},
                       .epsilon = epsilon,
                       .max_frame_bytes = max_frame_bytes};
  options.query.window = kMinute;
  options.query.target.relative = 0.5;
  // Series come and go, so that rows are numbered in every epoch, and differently.
  static const Dataset kData = made_of(3, kEnd - kEpoch, [](int series, int scrape) {
    return series > 0 && (scrape / 15 + series) % 3 == 0 ? absent_value() : 0.1 * scrape + series;
  });
  return {std::vector<Dataset>(edges, kData), options};
}

class Schedule {
 public:
  Schedule(Fleet& fleet, std::uint64_t seed) : fleet_(fleet), dice_(seed), percent_(5 + seed % 35) {
    checkpoint();
  }

  void run() {
    while (fleet_.now < kFaultsEnd) {
      fleet_.write_until(fleet_.now + kStride);
      if (happens(3)) away_until_ = fleet_.now + static_cast<Millis>(dice_() % (3 * kMinute));
      for (int turn = 0; turn < 4; ++turn) take_turn();
    }
    percent_ = 0;
    away_until_ = 0;
    while (!frames_.empty() || !replies_.empty()) carry();
    // Long enough for a process that a dead one's frame displaced to be taken back.
    fleet_.write_until(kEnd);
    fleet_.exchange();
  }

 private:
  struct Letter {
    Site* site;
    std::int64_t instance;
    std::string bytes;
  };

  bool happens(std::uint64_t percent) { return dice_() % 100 < percent; }

  void take_turn() {
    for (Site& site : fleet_.sites) {
      if (happens(2)) fleet_.restart_edge(site);
      if (happens(1)) fleet_.restart(site);
      if (happens(2)) site.edge->resync();
      if (const std::string* frame = site.edge->next_frame()) {
        frames_.push_back({&site, site.edge->status().position.instance, *frame});
      }
      carry();
    }
    if (happens(5)) checkpoint();
    if (happens(5)) restart_hub();
    if (happens(1)) {
      log_.clear();
      frames_.clear();
      replies_.clear();
      restart_hub();
    }
  }

  /// Each letter may be lost, held back behind later ones, or arrive again.
  void pass_on(std::vector<Letter>& letters, const std::function<void(const Letter&)>& deliver) {
    std::ranges::shuffle(letters, dice_);
    for (const Letter& letter : std::exchange(letters, {})) {
      const bool is_delayed = happens(percent_);
      if (is_delayed || happens(percent_)) letters.push_back(letter);
      if (!is_delayed && !happens(percent_) && fleet_.now >= away_until_) deliver(letter);
    }
  }

  void carry() {
    pass_on(frames_, [this](const Letter& frame) {
      const auto persist = [this](std::string_view bytes) -> Status {
        if (happens(percent_ / 4)) return Error{ErrorCode::kUnavailable, "disk full"};
        log_.emplace_back(bytes);
        return {};
      };
      const FrameReply reply = fleet_.hub->receive(frame.bytes, Hub::Route::kDirect, persist);
      EXPECT_EQ(reply.message.find("a batch has"), std::string::npos) << reply.message;
      replies_.push_back({frame.site, frame.instance, reply.encode()});
    });
    pass_on(replies_, [this](const Letter& reply) {
      if (reply.instance != reply.site->edge->status().position.instance) return;
      fleet_.take_reply(*reply.site, *FrameReply::decode(reply.bytes));
    });
  }

  void checkpoint() {
    log_.clear();
    const auto write = [this](std::string_view frame) {
      log_.emplace_back(frame);
      return Status();
    };
    ASSERT_TRUE(fleet_.hub->checkpoint(write, [] { return Status(); }).ok());
  }

  void restart_hub() {
    fleet_.hub = fleet_.make_hub();
    for (const std::string& frame : log_) {
      const FrameReply reply = fleet_.hub->receive(frame, Hub::Route::kOwnLog);
      ASSERT_EQ(reply.outcome, FrameReply::Outcome::kApplied) << reply.message;
    }
  }

  Fleet& fleet_;
  std::mt19937_64 dice_;
  std::uint64_t percent_;  // How often each fault of the network happens.
  Millis away_until_ = 0;
  std::vector<Letter> frames_;
  std::vector<Letter> replies_;
  std::vector<std::string> log_;
};

TEST(HubFaults, EveryScheduleEndsWithTheEdgesClosedWindows) {
  for (const std::size_t edges : {1, 2}) {
    Fleet calm = small_fleet(edges, 0, 1 << 20);
    calm.run_until(kEnd);
    for (const std::string& query : calm.options.queries) ASSERT_TRUE(calm.is_right(query, kClosed));
    for (std::uint64_t seed = 0; seed < 1500 && !HasFailure(); ++seed) {
      SCOPED_TRACE(fmt::format("{} edges, seed {}", edges, seed));
      Fleet fleet = small_fleet(edges, seed % 3 == 0 ? 0 : 0.3, seed % 2 == 0 ? 120 : 1 << 20);
      Schedule(fleet, seed).run();
      for (const std::string& query : calm.options.queries) {
        ASSERT_TRUE(are_identical(fleet.ask(query, kClosed), calm.ask(query, kClosed))) << query;
      }
    }
  }
}

}  // namespace
}  // namespace sketchcar::testing
