// The bound that a hub states, against the true state at every check.

#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <stdexcept>

#include "tests/hub/world.h"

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

Dataset unruly(std::uint64_t seed) {
  const std::array specials{std::nan(""), HUGE_VAL, -HUGE_VAL, stale_marker()};
  return made_of(8, kLength, [&](int series, int scrape) {
    const bool is_special = series < 4 && scrape == 30 + series + static_cast<int>(seed);
    return is_special ? specials.at(series) : 100 + 0.1 * scrape;
  });
}

/// Whether each value is within the stated error of a true quantile within the stated rank of 0.9.
::testing::AssertionResult keeps_its_rank(World& world, const std::string& text, const Answer& answer) {
  const auto true_at = [&](double phi) {
    std::string moved = text;
    moved.replace(moved.find("0.9"), 3, std::to_string(std::clamp(phi, 0.0, 1.0)));
    return world.truth(moved, answer.grid).matrix;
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

WorldOptions windows_only(std::string pattern, double epsilon, double relative = 0.06) {
  WorldOptions options{.queries = {pattern.replace(pattern.find("{}"), 2, "10m")},
                       .epsilon = epsilon,
                       .hub = {.declines_partial = true}};
  options.query.step = kWindow;
  options.query.window = kWindow;
  options.query.target.relative = relative;
  return options;
}

struct GateCase {
  const char* name;
  const char* pattern;
  Dataset (*data)(std::uint64_t);
  Family family = Family::kExact;
  double least_answered = 1;  ///< As a share of the checks. The others must need a call.
};

std::ostream& operator<<(std::ostream& out, const GateCase& row) { return out << row.name; }

class GateTable : public ::testing::TestWithParam<GateCase> {
 protected:
  static World world_with(double epsilon) {
    const GateCase& row = GetParam();
    WorldOptions options = windows_only(row.pattern, epsilon);
    if (row.family != Family::kExact) options.query.family = row.family;
    if (row.family == Family::kDDSketch) options.query.target.rank = 0.06;
    return {{row.data(1), row.data(2), row.data(3)}, options};
  }
};

TEST_P(GateTable, KeepsItsBoundAtEveryCheck) {
  const GateCase& row = GetParam();
  World gated = world_with(0.05);
  World ungated = world_with(0);
  gated.refuse_calls();
  ungated.refuse_calls();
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
        ASSERT_THAT(answer.error().message, ::testing::HasSubstr("it takes no calls"));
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
  EXPECT_TRUE(gated.is_right(whole, closed));
}

INSTANTIATE_TEST_SUITE_P(
    , GateTable,
    ::testing::ValuesIn(std::vector<GateCase>{
        {"GroupSum", "sum by (service) (sum_over_time(level[{}]))", bursting},
        {"GroupCount", "sum(count_over_time(level[{}]))", bursting},
        {"SeriesSum", "sum_over_time(level[{}])", bursting},
        {"Mean", "avg_over_time(level[{}])", bursting},
        {"SignedSum", "sum by (service) (sum_over_time(level[{}]))", signed_values, Family::kExact, 0.9},
        {"SignedSeriesSum", "sum_over_time(level[{}])", signed_values, Family::kExact, 0.5},
        {"Max", "max by (pod) (max_over_time(level[{}]))", creeping},
        {"Min", "min_over_time(level[{}])", creeping},
        {"Increase", "increase(level[{}])", counters, Family::kExact, 0.6},
        {"Rate", "rate(level[{}])", counters, Family::kExact, 0.6},
        {"DDSketch", "quantile_over_time(0.9, level[{}])", bursting, Family::kDDSketch},
        {"SumWithNaN", "sum_over_time(level[{}])", unruly},
        {"MaxWithNaN", "max_over_time(level[{}])", unruly},
        {"GroupSumWithNaN", "sum by (pod) (sum_over_time(level[{}]))", unruly},
    }),
    [](const auto& row) { return row.param.name; });

TEST(Gate, OnlyTheRankTargetAdmitsRankError) {
  constexpr std::string_view kQuantile = "quantile_over_time(0.9, level[{}])";
  for (const double rank : {0.0, 0.01}) {
    WorldOptions options = windows_only(std::string(kQuantile), 0.5);
    options.query.target.rank = rank;
    World world({bursting(1), bursting(2)}, options);
    world.refuse_calls();
    world.run_until(kEpoch + 15 * kMinute, kCheck, [&] {
      const std::string text = world.since(kEpoch, kQuantile);
      const Result<Answer> answer = world.ask(text, world.present());
      ASSERT_TRUE(answer.ok()) << answer.error().message;
      ASSERT_LE(answer->guarantee.rank, rank);
      ASSERT_TRUE(keeps_its_rank(world, text, *answer));
    });
  }
}

TEST(Gate, KllIsSentAtTheBoundary) {
  WorldOptions options = windows_only("quantile_over_time(0.9, level[{}])", 0.05);
  options.query.family = Family::kKll;
  options.query.target.rank = 0.05;
  World world({bursting(1), bursting(2)}, options);
  world.refuse_calls();
  world.run_until(kEpoch + 15 * kMinute, kCheck);
  EXPECT_FALSE(world.ask("quantile_over_time(0.9, level[5m])", world.present()).ok());
  const Result<Answer> answer = world.ask(options.queries[0], {kEpoch + kWindow, 1, 1});
  ASSERT_TRUE(answer.ok()) << answer.error().message;
  EXPECT_TRUE(keeps_its_rank(world, options.queries[0], *answer));
}

TEST(Gate, SumsThatCancelNeedACallUntilTheWindowCloses) {
  const auto constant = [](double value) { return made_of(1, kLength, [value](int, int) { return value; }); };
  World world({constant(100), constant(-99)}, windows_only("sum(sum_over_time(level[{}]))", 0.05));
  world.refuse_calls();
  world.run_until(kEpoch + 9 * kMinute, kCheck);
  EXPECT_FALSE(world.ask("sum(sum_over_time(level[9m]))", world.present()).ok());
  world.run_until(kEpoch + kWindow, kCheck);
  const Result<Answer> closed = world.ask("sum(sum_over_time(level[10m]))", world.present());
  ASSERT_TRUE(closed.ok());
  EXPECT_EQ(closed->matrix.row(0).values[0], 120);
  EXPECT_TRUE(closed->guarantee.is_exact());
}

TEST(Gate, TheQueryCapsEpsilon) {
  for (const double relative : {0.01, 0.0}) {
    World world({bursting(1)}, windows_only("sum_over_time(level[{}])", 0.5, relative));
    world.refuse_calls();
    world.run_until(kEpoch + kLength, kCheck, [&] {
      ASSERT_TRUE(world.is_right(world.since(kEpoch, "sum_over_time(level[{}])"), world.present()));
    });
  }
}

TEST(Gate, EpsilonZeroSendsEachChange) {
  // The second series stops after a minute.
  const Dataset data = made_of(2, kLength, [](int series, int scrape) {
    return series == 1 && scrape > 12 ? absent_value() : 1e-9 * scrape + (scrape == 1 ? 1e3 : 0);
  });
  World world({data}, windows_only("sum_over_time(level[{}])", 0));
  world.refuse_calls();
  world.run_until(kEpoch + 9 * kMinute, kCheck, [&] {
    const std::string text = world.since(kEpoch, "sum_over_time(level[{}])");
    ASSERT_TRUE(are_identical(world.ask(text, world.present()), world.truth(text, world.present())));
  });
}

TEST(Gate, TheFirstValueAfterAStaleMarkerIsSent) {
  const Dataset data = made_of(1, kLength, [](int, int scrape) { return scrape == 1 ? stale_marker() : 0; });
  World world({data}, windows_only("max_over_time(level[{}])", 0.05));
  world.refuse_calls();
  world.run_until(kEpoch + kMinute, kCheck, [&] {
    ASSERT_TRUE(world.is_right(world.since(kEpoch, "max_over_time(level[{}])"), world.present()));
  });
}

TEST(Gate, ATimeBeforeTheLastCheckIsBoundedOrDeclined) {
  for (const auto data : {bursting, signed_values}) {
    World world({data(1), data(2)}, windows_only("sum(sum_over_time(level[{}]))", 0.05));
    world.refuse_calls();
    int answered = 0;
    world.run_until(kEpoch + kWindow);
    world.run_until(kEpoch + kLength, kCheck, [&] {
      const Grid earlier{world.now - kCheck, 1, 1};
      const std::string text = world.since(kEpoch + kCheck, "sum(sum_over_time(level[{}]))");
      if (!world.ask(text, earlier).ok()) return;
      ++answered;
      ASSERT_TRUE(world.is_right(text, earlier));
    });
    EXPECT_GT(answered, 0);
  }
}

/// As when the first write lands in the midst of a check.
class UnsettledSite final : public SiteData {
 public:
  Result<Answer> evaluate(const ExprPtr& /*expr*/, const Grid& /*grid*/) override {
    throw std::logic_error("read");
  }
  TimeSet held_times(const Expr& /*expr*/, const Grid& /*grid*/) override { return {}; }
  Status read_samples(const Selector& /*selector*/, TimeRange /*range*/,
                      const Source::TakeSamples& /*take*/) override {
    throw std::logic_error("read");
  }
  StreamProgress progress(const Selector& /*selector*/) override {
    return {kEpoch, kEpoch, kEpoch, kStartOfTime};
  }
};

TEST(Gate, NothingIsPushedUntilSomeTimeIsSettled) {
  const Selector level{{Matcher::equal(std::string(kNameLabel), "level")}};
  Pusher pusher({});
  pusher.want({.kind = PartKind::kSeriesWindows,
               .expr = over_range("count_over_time", level, kWindow),
               .length = kWindow},
              TimeSet(kAllTime), kEndOfTime);
  UnsettledSite site;
  EXPECT_TRUE(pusher.check({kEpoch}, site).updates.empty());
}

}  // namespace
}  // namespace sketchcar::testing
