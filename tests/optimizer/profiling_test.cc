#include <gtest/gtest.h>

#include "optimizer/profiling/profiler.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

/// Gives one value, or none, to every query.
struct FakeUpstream final : Upstream {
  Result<Matrix> evaluate(const Expr& expr, const Grid&) override {
    ++queries;
    if (is_down) return Error{ErrorCode::kUnavailable, "down"};
    Matrix matrix(1);
    if (value && (!has_ended || to_promql(expr).find("offset") != std::string::npos))
      matrix.values(matrix.add_row({}))[0] = *value;
    return matrix;
  }

  std::optional<double> value;
  bool has_ended = false;  ///< Only the past has the value.
  bool is_down = false;
  int queries = 0;
};

TEST(Profiler, AnAbsentMetricIsAskedAboutEverMoreSeldomAndAnOutageErasesNothing) {
  FakeUpstream upstream;
  const ProfileSource source{&upstream};
  Profiler profiler({}, kHour);
  profiler.metric("m");
  Millis now = 0;
  for (const Millis pause : {15 * kSecond, 30 * kSecond, kMinute}) {
    ASSERT_TRUE(profiler.fetch({&source, 1}, now).ok());
    EXPECT_EQ(profiler.metric("m").series, 0);
    now += pause;
    EXPECT_FALSE(profiler.has_due(now - 1));
    EXPECT_TRUE(profiler.has_due(now));
  }
  upstream.value = 7;
  ASSERT_TRUE(profiler.fetch({&source, 1}, now).ok());
  EXPECT_FALSE(profiler.has_due(now + kHour - 1));
  upstream.is_down = true;
  EXPECT_FALSE(profiler.fetch({&source, 1}, now + kHour).ok());
  EXPECT_EQ(profiler.metric("m").series, 7);
}

TEST(Profiler, ASourceThatIsDownOrOutOfTimeIsLeftAlone) {
  for (const auto& [is_overdue, queries] : {std::pair{false, 2}, {true, 0}}) {
    FakeUpstream upstream;
    upstream.is_down = true;
    const ProfileSource source{
        .upstream = &upstream, .probes_per_query = 8, .is_overdue = [answer = is_overdue] { return answer; }};
    Profiler profiler;
    for (int i = 0; i < 100; ++i) profiler.metric("m" + std::to_string(i));
    EXPECT_FALSE(profiler.fetch({&source, 1}, 0).ok());
    EXPECT_EQ(upstream.queries, queries);
    EXPECT_EQ(profiler.metric("m0").series, std::nullopt);
  }
}

TEST(Profiler, AMetricThatEndedLatelyStillHasItsSize) {
  FakeUpstream upstream;
  upstream.value = 7;
  upstream.has_ended = true;
  const ProfileSource source{&upstream};
  Profiler profiler;
  profiler.metric("m");
  ASSERT_TRUE(profiler.fetch({&source, 1}, 0).ok());
  EXPECT_EQ(profiler.metric("m").series, 7);
}

TEST(Profiler, WhatTheStoreKnowsIsNotAskedFor) {
  FakeUpstream upstream;
  const ProfileSource source{&upstream};
  Profiler profiler;
  profiler.observe({{"held", {40, kMinute}}}, /*is_everything=*/true);
  EXPECT_EQ(profiler.metric("held").series, 40);
  EXPECT_EQ(profiler.metric("held").scrape_interval, kMinute);
  EXPECT_EQ(profiler.metric("other").series, 0);
  ASSERT_TRUE(profiler.fetch({&source, 1}, 0).ok());
  EXPECT_EQ(upstream.queries, 0);
}

TEST(Drift, IsWhatCouldChangeACostMuchOrAGuaranteeAtAll) {
  struct Case {
    const char* why;
    ResultProfile latest;
    bool has_drifted;
  };
  const Case cases[] = {
      {"the same", {10, 100, 40, 5}, false},
      {"a few more groups", {19, 100, 40, 5}, false},
      {"twice the groups", {20, 100, 40, 5}, true},
      {"half the groups", {5, 100, 40, 5}, true},
      {"all values scaled alike", {10, 400, 160, 20}, false},
      {"a slightly smaller smallest", {10, 100, 40, 4.9}, true},
      {"a slightly larger smallest", {10, 100, 40, 6}, false},
      {"room for half the width", {10, 100, 40, 10}, true},
      {"a zero", {10, 100, 40, 0}, true},
      {"a negative value", {10, 100, 40, -5}, true},
      {"values that are no longer finite", {10}, true},
  };
  const Statistics planned{.values = {{"q", {10, 100, 40, 5}}}};
  for (const Case& one : cases) {
    EXPECT_EQ(find_drift(planned, {.values = {{"q", one.latest}}}).has_value(), one.has_drifted) << one.why;
  }
  EXPECT_TRUE(find_drift({}, planned));
}

}  // namespace
}  // namespace sketchcar
