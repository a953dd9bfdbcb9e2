// The bound that a hub states, against the true state at every check.

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "tests/optimizer/hub_rig.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kLength = 24 * kMinute;

/// Like latencies, and eight times as high from the 13th minute.
Dataset bursting(std::uint64_t seed) {
  std::mt19937_64 dice(seed);
  std::lognormal_distribution<double> latency(0, 0.5);
  return made_of(4, kLength, [&](int, int scrape) { return latency(dice) * (scrape > 156 ? 8 : 1); });
}

/// Far from zero but of either sign, so that sums fall as well as rise.
Dataset signed_values(std::uint64_t seed) {
  std::mt19937_64 dice(seed);
  std::normal_distribution<double> value(-1, 2);
  return made_of(4, kLength, [&](int, int) { return value(dice); });
}

Dataset creeping(std::uint64_t seed) {
  return made_of(4, kLength, [seed](int series, int scrape) {
    return (series % 2 == 0 ? 1 : -1) * (100.0 + static_cast<double>(seed)) +
           scrape * (series < 2 ? 0.3 : -0.3);
  });
}

Dataset counters(std::uint64_t seed) {
  std::mt19937_64 dice(seed);
  double total = 0;
  return made_of(4, kLength, [&](int series, int scrape) {
    const bool resets = scrape == 0 || (series > 0 && scrape % (70 + 20 * series) == 0);
    return total = (resets ? 0 : total) + static_cast<double>(10 + dice() % 10);
  });
}

/// Keys come one by one, and every edge has most of the others'.
Dataset visitors(std::uint64_t seed) {
  return made_of(240, kLength, [seed](int series, int scrape) {
    const bool is_there = series % 7 != static_cast<int>(seed) && scrape % 120 == series % 120;
    return is_there ? 1 : absent_value();
  });
}

Dataset unruly(std::uint64_t seed) {
  const std::array specials{std::nan(""), HUGE_VAL, -HUGE_VAL, stale_marker()};
  return made_of(8, kLength, [&](int series, int scrape) {
    const bool is_special = series < 4 && scrape == 30 + series + static_cast<int>(seed);
    return is_special ? specials.at(series) : 100 + 0.1 * scrape;
  });
}

/// Whether each value is within the stated error of a true quantile within the stated rank of 0.9.
::testing::AssertionResult keeps_its_rank(Fleet& fleet, const std::string& text, const Answer& answer) {
  const auto true_at = [&](double phi) {
    std::string moved = text;
    moved.replace(moved.find("0.9"), 3, std::to_string(std::clamp(phi, 0.0, 1.0)));
    return fleet.truth(moved, answer.grid).matrix;
  };
  const auto [relative, rank, delta] = answer.guarantee;
  const Matrix low = true_at(0.9 - rank);
  const Matrix high = true_at(0.9 + rank);
  if (low.rows() != answer.matrix.rows()) return ::testing::AssertionFailure() << "other series in " << text;
  for (std::size_t row = 0; row < low.rows(); ++row) {
    if (answer.matrix.labels(row) != low.labels(row))
      return ::testing::AssertionFailure() << "other series in " << text;
    const double value = answer.matrix.row(row).values[0];
    const bool is_between =
        low.row(row).values[0] * (1 - relative) <= value && value <= high.row(row).values[0] * (1 + relative);
    if (!is_between) {
      return ::testing::AssertionFailure()
             << value << " is off by more than the rank " << rank << " in " << text;
    }
  }
  return ::testing::AssertionSuccess();
}

FleetOptions windows_only(std::string pattern, double epsilon, double relative = 0.06) {
  FleetOptions options{.queries = {pattern.replace(pattern.find("{}"), 2, "10m")}, .epsilon = epsilon};
  options.query.step = kWindow;
  options.query.target.relative = relative;
  return options;
}

struct GateCase {
  const char* name;
  const char* pattern;
  Dataset (*data)(std::uint64_t);
  Family family = Family::kExact;
  double relative = 0.06;
  double least_answered = 1;  ///< As a share of the checks. The others must be declined as uncertain.
};

std::ostream& operator<<(std::ostream& out, const GateCase& row) { return out << row.name; }

class GateTable : public ::testing::TestWithParam<GateCase> {
 protected:
  static Fleet fleet_with(double epsilon) {
    const GateCase& row = GetParam();
    FleetOptions options = windows_only(row.pattern, epsilon, row.relative);
    if (row.family != Family::kExact) options.query.family = row.family;
    if (row.family == Family::kDDSketch) options.query.target.rank = 0.06;
    options.hints = {.l1 = 100, .l2 = 50, .smallest = 20};
    return Fleet({row.data(1), row.data(2), row.data(3)}, options);
  }
};

TEST_P(GateTable, KeepsItsBoundAtEveryCheckAndClosesAsIfUngated) {
  const GateCase& row = GetParam();
  Fleet gated = fleet_with(0.05);
  Fleet ungated = fleet_with(0);
  ASSERT_EQ(gated.planning.plan.streams.size(), 1);
  ASSERT_EQ(gated.planning.plan.streams[0].sketch.family, row.family);
  int asked = 0;
  int answered = 0;
  int held_back = 0;
  gated.run_until(kEpoch + kLength, kCheck, [&] {
    ungated.run_until(gated.now);
    for (const Millis start : {kEpoch, floor_to(gated.now - 1, kWindow)}) {
      const std::string text = gated.since(start, row.pattern);
      const Result<Answer> answer = gated.ask(text, gated.present());
      ++asked;
      if (!answer.ok()) {
        ASSERT_EQ(answer.error().code, ErrorCode::kInexact) << answer.error().message;
        continue;
      }
      ++answered;
      held_back += are_identical(answer, ungated.ask(text, gated.present())) ? 0 : 1;
      ASSERT_LE(answer->guarantee.rank, 0.05 / 0.95);
      ASSERT_TRUE(row.family == Family::kDDSketch ? keeps_its_rank(gated, text, *answer)
                                                  : gated.is_right(text, gated.present()));
    }
  });
  EXPECT_GE(answered, row.least_answered * asked);
  EXPECT_GT(held_back, asked / 10);
  const Grid closed{kEpoch + kWindow, kWindow, 2};
  const std::string& whole = gated.options.queries[0];
  EXPECT_TRUE(are_identical(gated.ask(whole, closed), ungated.ask(whole, closed)));
}

INSTANTIATE_TEST_SUITE_P(
    , GateTable,
    ::testing::ValuesIn(std::vector<GateCase>{
        {"GroupSum", "sum by (service) (sum_over_time(level[{}]))", bursting},
        {"GroupCount", "sum(count_over_time(level[{}]))", bursting},
        {"SeriesSum", "sum_over_time(level[{}])", bursting},
        {"Mean", "avg_over_time(level[{}])", bursting},
        {"SignedSum", "sum by (service) (sum_over_time(level[{}]))", signed_values, Family::kExact, 0.06,
         0.9},
        {"SignedSeriesSum", "sum_over_time(level[{}])", signed_values, Family::kExact, 0.06, 0.5},
        {"Max", "max by (pod) (max_over_time(level[{}]))", creeping},
        {"Min", "min_over_time(level[{}])", creeping},
        {"Increase", "increase(level[{}])", counters, Family::kExact, 0.06, 0.6},
        {"Rate", "rate(level[{}])", counters, Family::kExact, 0.06, 0.6},
        {"DDSketch", "quantile_over_time(0.9, level[{}])", bursting, Family::kDDSketch},
        {"CountMin", "sum by (pod) (sum_over_time(level[{}]))", bursting, Family::kCountMin, 0.5},
        {"CountSketch", "sum by (pod) (sum_over_time(level[{}]))", signed_values, Family::kCountSketch, 0.5,
         0.8},
        {"HyperLogLog", "count(count by (pod) (count_over_time(level[{}])))", visitors, Family::kHll, 0.3},
        {"SumWithNaN", "sum_over_time(level[{}])", unruly},
        {"MaxWithNaN", "max_over_time(level[{}])", unruly},
        {"GroupSumWithNaN", "sum by (pod) (sum_over_time(level[{}]))", unruly},
    }),
    [](const auto& row) { return row.param.name; });

TEST(Gate, OnlyTheRankTargetAdmitsRankError) {
  constexpr std::string_view kQuantile = "quantile_over_time(0.9, level[{}])";
  for (const double rank : {0.0, 0.01}) {
    FleetOptions options = windows_only(std::string(kQuantile), 0.5);
    options.query.target.rank = rank;
    Fleet fleet({bursting(1), bursting(2)}, options);
    fleet.run_until(kEpoch + 15 * kMinute, kCheck, [&] {
      const std::string text = fleet.since(kEpoch, kQuantile);
      const Result<Answer> answer = fleet.ask(text, fleet.present());
      ASSERT_TRUE(answer.ok()) << answer.error().message;
      ASSERT_LE(answer->guarantee.rank, rank);
      ASSERT_TRUE(keeps_its_rank(fleet, text, *answer));
    });
  }
}

TEST(Gate, AQuantileThatWasGatedForAnotherTargetIsDeclined) {
  FleetOptions options = windows_only("quantile_over_time(0.9, level[{}])", 0.05);
  options.query.target.rank = 0.06;
  Fleet fleet({bursting(1)}, options);
  fleet.run_until(kEpoch + 9 * kMinute, kCheck);
  fleet.options.query.target.rank = 0;
  const Result<Answer> answer = fleet.ask("quantile_over_time(0.9, level[9m])", fleet.present());
  ASSERT_FALSE(answer.ok());
  EXPECT_EQ(answer.error().code, ErrorCode::kInexact);
}

TEST(Gate, KllIsSentOnceAtTheBoundary) {
  FleetOptions options = windows_only("quantile_over_time(0.9, level[{}])", 0.05);
  options.query.family = Family::kKll;
  options.query.target.rank = 0.05;
  Fleet fleet({bursting(1), bursting(2)}, options);
  fleet.run_until(kEpoch + 15 * kMinute, kCheck);
  EXPECT_FALSE(fleet.ask("quantile_over_time(0.9, level[5m])", fleet.present()).ok());
  const Result<Answer> answer = fleet.ask(options.queries[0], {kEpoch + kWindow, 1, 1});
  ASSERT_TRUE(answer.ok()) << answer.error().message;
  EXPECT_TRUE(keeps_its_rank(fleet, options.queries[0], *answer));
  const auto has_state = [](const std::string& frame) { return !batch_of(frame).sections.empty(); };
  EXPECT_EQ(std::ranges::count_if(fleet.sites[0].sent, has_state), 1);
}

TEST(Gate, SumsThatCancelAreDeclinedUntilTheWindowCloses) {
  const auto constant = [](double value) { return made_of(1, kLength, [value](int, int) { return value; }); };
  Fleet fleet({constant(100), constant(-99)}, windows_only("sum(sum_over_time(level[{}]))", 0.05));
  fleet.run_until(kEpoch + 9 * kMinute, kCheck);
  const Result<Answer> open = fleet.ask("sum(sum_over_time(level[9m]))", fleet.present());
  ASSERT_FALSE(open.ok());
  EXPECT_EQ(open.error().code, ErrorCode::kInexact);
  fleet.run_until(kEpoch + kWindow, kCheck);
  const Result<Answer> closed = fleet.ask("sum(sum_over_time(level[10m]))", fleet.present());
  ASSERT_TRUE(closed.ok());
  EXPECT_EQ(closed->matrix.row(0).values[0], 120);
  EXPECT_TRUE(closed->guarantee.is_exact());
}

TEST(Gate, TheQueryCapsEpsilon) {
  for (const double relative : {0.01, 0.0}) {
    Fleet fleet({bursting(1)}, windows_only("sum_over_time(level[{}])", 0.5, relative));
    fleet.run_until(kEpoch + kLength, kCheck, [&] {
      ASSERT_TRUE(fleet.is_right(fleet.since(kEpoch, "sum_over_time(level[{}])"), fleet.present()));
    });
  }
}

TEST(Gate, EpsilonZeroSendsEachChangeAndNothingElse) {
  // The second series stops after a minute.
  const Dataset data = made_of(2, kLength, [](int series, int scrape) {
    return series == 1 && scrape > 12 ? absent_value() : 1e-9 * scrape + (scrape == 1 ? 1e3 : 0);
  });
  Fleet fleet({data}, windows_only("sum_over_time(level[{}])", 0));
  fleet.run_until(kEpoch + 9 * kMinute, kCheck, [&] {
    const std::string text = fleet.since(kEpoch, "sum_over_time(level[{}])");
    ASSERT_TRUE(are_identical(fleet.ask(text, fleet.present()), fleet.truth(text, fleet.present())));
    const BatchSection section = batch_of(fleet.sites[0].sent.back()).sections.at(0);
    const bool is_first = fleet.now == kEpoch + kCheck;
    EXPECT_EQ(section.rows.size(), is_first ? 2 : 0);
    ASSERT_EQ(section.blocks.size(), 1);
    EXPECT_EQ(section.blocks[0].is_delta, !is_first);
    int cells = 0;
    const auto count = [&cells](std::size_t, std::string_view) {
      ++cells;
      return Status();
    };
    ASSERT_TRUE(for_each_cell(section.blocks[0].cells, count).ok());
    EXPECT_EQ(cells, fleet.now <= kEpoch + kMinute ? 2 : 1);
  });
}

TEST(Gate, PointsAheadOfTheStreamFollowEachCheck) {
  Fleet fleet({counters(1), counters(2)}, {.queries = {"sum(rate(level[1m]))"}});
  fleet.run_until(kEpoch + 5 * kMinute + 25 * kSecond, kCheck);
  fleet.run_until(kEpoch + 6 * kMinute, kCheck, [&] {
    ASSERT_TRUE(fleet.is_right("sum(rate(level[1m]))", {kEpoch + 6 * kMinute, kMinute, 1}));
  });
}

TEST(Gate, TheFirstValueAfterAStaleMarkerIsSent) {
  const Dataset data = made_of(1, kLength, [](int, int scrape) { return scrape == 1 ? stale_marker() : 0; });
  Fleet fleet({data}, windows_only("max_over_time(level[{}])", 0.05));
  fleet.run_until(kEpoch + kMinute, kCheck, [&] {
    ASSERT_TRUE(fleet.is_right(fleet.since(kEpoch, "max_over_time(level[{}])"), fleet.present()));
  });
}

TEST(Gate, ATimeBeforeTheLastCheckIsBoundedOrDeclined) {
  for (const auto data : {bursting, signed_values}) {
    Fleet fleet({data(1), data(2)}, windows_only("sum(sum_over_time(level[{}]))", 0.05));
    int answered = 0;
    fleet.run_until(kEpoch + kWindow);
    fleet.run_until(kEpoch + kLength, kCheck, [&] {
      const Grid earlier{fleet.now - kCheck, 1, 1};
      const std::string text = fleet.since(kEpoch + kCheck, "sum(sum_over_time(level[{}]))");
      if (!fleet.ask(text, earlier).ok()) return;
      ++answered;
      ASSERT_TRUE(fleet.is_right(text, earlier));
    });
    EXPECT_GT(answered, 0);
  }
}

}  // namespace
}  // namespace sketchcar::testing
