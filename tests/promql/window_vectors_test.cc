// A run of windows is evaluated in vectors, and a single window by the plain reference. They must agree on
// every kind of processor.

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "promql/functions/aggregate/row_quantiles.h"
#include "promql/functions/statistics.h"
#include "promql/functions/window/lane_quantiles.h"
#include "promql/functions/window_function.h"
#include "tests/support/vector_targets.h"

namespace sketchcar {
namespace {

constexpr Millis kInterval = 15 * kSecond;

/// With jitter, missed scrapes and an outage. A counter starts at zero and restarts.
SampleBuffer rough_series(std::mt19937_64& dice, std::size_t count, bool is_counter) {
  SampleBuffer samples;
  const bool jitters = dice() % 2 == 0;
  const bool is_wild = dice() % 4 == 0;
  double value = dice() % 2 == 0 ? 0 : 1e6;
  for (Millis time = 0; samples.size() < count; time += dice() % 300 == 0 ? 40 * kInterval : kInterval) {
    const double step = static_cast<double>(dice() % 5000) / 100;
    value = is_counter && !(is_wild && dice() % 100 == 0) ? value + step : step - (is_counter ? 0 : 10);
    const double special = dice() % 2 == 0 ? NAN : INFINITY;
    if (dice() % 30 != 0) {
      samples.push_back({time + (jitters ? static_cast<Millis>(dice() % 40) : 0),
                         is_wild && !is_counter && dice() % 100 == 0 ? special : value});
    }
  }
  return samples;
}

void expect_as_one_by_one(const WindowFunction& function, SampleSpan samples, const Windows& windows) {
  std::vector<double> together(windows.ends.count);
  function.over_samples(samples, windows, together);
  for (std::size_t step = 0; step < together.size(); ++step) {
    Windows single = windows;
    single.ends = windows.ends.slice(step, 1);
    double alone = 0;
    function.over_samples(samples.within(single.span()), single, {&alone, 1});
    ASSERT_EQ(is_absent(together[step]), is_absent(alone)) << function.name << " at " << step;
    if (together[step] == alone || (std::isnan(together[step]) && std::isnan(alone))) continue;
    const bool is_costly =
        function.name == "deriv" || function.name == "predict_linear" || function.name.starts_with("std");
    const bool slides =
        (is_costly || windows.length >= 4 * windows.ends.step) && windows.length > 10 * kInterval;
    ASSERT_TRUE(slides) << function.name << " is not exact at " << step;
    ASSERT_NEAR(together[step], alone, 1e-9 * std::abs(alone)) << function.name << " at " << step;
  }
}

TEST(WindowVectors, AgreeWithSingleWindowsOnEveryProcessor) {
  for_each_vector_target([] {
    std::mt19937_64 dice(7);
    for (const Millis step : {1, 5, 15, 20, 30, 60, 600}) {
      for (const Millis length : {10, 60, 120, 615}) {
        const std::size_t steps = 1 + dice() % 150;
        const std::vector<double> parameter(steps, 0.9);
        const Windows windows{
            .ends = {static_cast<Millis>(dice() % 900'000) - kMinute, step * kSecond, steps},
            .length = length * kSecond,
            .parameter = parameter,
            .dialect = {.version = dice() % 2 == 0 ? PrometheusVersion{2, 42} : PrometheusVersion{3, 5}}};
        for (const bool is_counter : {true, false}) {
          const SampleBuffer samples = rough_series(dice, 1 + dice() % (50 + step * 8), is_counter);
          for (const char* name :
               {"rate", "increase", "delta", "irate", "idelta", "last_over_time", "count_over_time",
                "sum_over_time", "avg_over_time", "min_over_time", "max_over_time", "stdvar_over_time",
                "deriv", "predict_linear", "changes", "resets", "quantile_over_time"}) {
            expect_as_one_by_one(*find_window_function(name), samples.span(), windows);
          }
        }
      }
    }
  });
}

TEST(WindowVectors, FitLinesToLevelsThatAreHighSteadyOrJumpy) {
  std::mt19937_64 dice(11);
  const std::vector<double> ahead(300, 3600);
  for (int round = 0; round < 40; ++round) {
    SampleBuffer samples = rough_series(dice, 3000, false);
    const double slope = std::array{0.0, 0.1, -4096.0}[dice() % 3];
    const double noise = std::array{0.0, 1e-6, 1.0, 1e6}[dice() % 4];
    double level = std::pow(10, dice() % 13);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if (dice() % 400 == 0) level = std::pow(10, dice() % 13);
      samples.values()[i] =
          level + slope * static_cast<double>(i) + (noise > 0 ? noise * samples.values()[i] : 0);
    }
    const Windows windows{.ends = {0, static_cast<Millis>(1 + dice() % 40) * kInterval, ahead.size()},
                          .length = static_cast<Millis>(20 + dice() % 200) * kInterval,
                          .parameter = ahead};
    for (const char* name : {"deriv", "predict_linear"})
      expect_as_one_by_one(*find_window_function(name), samples.span(), windows);
  }
}

TEST(WindowVectors, NeedNoValueBeyondThoseThatAFunctionLists) {
  std::mt19937_64 dice(5);
  std::vector<const WindowFunction*> functions{&instant_value(), &instant_timestamp()};
  for (const char* name : {"rate", "increase", "delta", "irate", "idelta", "last_over_time",
                           "count_over_time", "present_over_time", "resets"})
    functions.push_back(find_window_function(name));
  for (int round = 0; round < 200; ++round) {
    const SampleBuffer series = rough_series(dice, 1 + dice() % 2000, true);
    const std::span<const Millis> times = series.span().times;
    const bool never_falls = std::ranges::is_sorted(series.span().values);
    PlacedWindows placed;
    placed.place({.ends = {-kMinute, static_cast<Millis>(1 + dice() % 40) * kInterval, 1 + dice() % 100},
                  .length = static_cast<Millis>(1 + dice() % 90) * kInterval / 2},
                 times);
    for (const WindowFunction* function : functions) {
      if (function->values_read == ValuesRead::kOuterOfRising && !never_falls) continue;
      std::vector<std::uint32_t> listed;
      function->list_values_read(placed, listed);
      ASSERT_TRUE(std::ranges::is_sorted(listed));
      std::vector<double> few(times.size(), -12345.6);
      for (const std::uint32_t index : listed) few.at(index) = series.span().values[index];
      std::vector<double> expected(placed.ends.count);
      std::vector<double> got(placed.ends.count);
      function->over_placed(series.span(), placed, expected);
      function->over_placed({times, few, never_falls}, placed, got);
      ASSERT_TRUE(std::ranges::equal(std::as_bytes(std::span(got)), std::as_bytes(std::span(expected))))
          << function->name << " in round " << round;
    }
  }
}

/// A broken line that goes on past its size, as where a stale marker has been dropped from its end.
struct LinedSeries {
  explicit LinedSeries(std::mt19937_64& dice) {
    Millis time = static_cast<Millis>(dice() % kMinute);
    for (std::size_t count = 1 + dice() % 12; count > 0; --count) {
      const std::size_t first = samples.size();
      const std::size_t end = first + 1 + (dice() % 3 == 0 ? 0 : dice() % 100);
      pieces.push_back({end, static_cast<std::uint64_t>(time) - kInterval * first});
      for (; samples.size() < end; time += kInterval)
        samples.push_back({time, static_cast<double>(samples.size() % 300 * 7)});
      time += dice() % 2 == 0 ? static_cast<Millis>(dice() % 40) * kInterval
                              : static_cast<Millis>(dice() % 9) - 4;
    }
    if (samples.size() > 1) samples.resize(samples.size() - dice() % 2);
  }

  std::vector<LinePiece> pieces;
  SampleBuffer samples;
};

TEST(WindowVectors, PlacedOnALineGiveWhatTheyDoAmongItsTimes) {
  std::vector<const WindowFunction*> functions{&instant_value(), &instant_timestamp()};
  for (const char* name : {"rate", "increase", "delta", "irate", "idelta", "last_over_time",
                           "count_over_time", "present_over_time", "resets", "changes", "sum_over_time",
                           "avg_over_time", "max_over_time", "stddev_over_time", "deriv"})
    functions.push_back(find_window_function(name));
  for_each_vector_target([&] {
    std::mt19937_64 dice(9);
    for (int round = 0; round < 300; ++round) {
      const LinedSeries series(dice);
      const SampleSpan samples = series.samples.span();
      const Millis step = static_cast<Millis>(1 + dice() % 30) * (dice() % 2 == 0 ? kInterval : 5 * kSecond);
      const Windows windows{
          .ends = {samples.times[dice() % samples.size()] - 20 * step, step, 1 + dice() % 200},
          .length = static_cast<Millis>(1 + dice() % 20) * (dice() % 2 == 0 ? step : kInterval),
          .dialect = {.version = {dice() % 2 == 0 ? 2 : 3, 50}}};
      const std::vector<Millis> unwritten(samples.size());
      for (const WindowFunction* function : functions) {
        std::vector<double> expected(windows.ends.count);
        std::vector<double> got(windows.ends.count);
        function->over_samples(samples, windows, expected);
        PlacedWindows placed;
        const BrokenLine line{series.pieces, kInterval, samples.size()};
        function->reads_only_newest ? placed.place_newest(windows, line) : placed.place(windows, line);
        function->over_placed({function->reads_times ? samples.times : unwritten, samples.values}, placed,
                              got);
        ASSERT_TRUE(std::ranges::equal(std::as_bytes(std::span(got)), std::as_bytes(std::span(expected))))
            << function->name << " in round " << round;
      }
    }
  });
}

TEST(WindowVectors, AnExtremeOfZerosHasTheSignOfTheFirst) {
  for_each_vector_target([] {
    const std::vector<Millis> times{1, 2, 3, 4, 5};
    for (const double first : {0.0, -0.0}) {
      const std::vector<double> values{first, -first, -first, -first, -first};
      for (const char* name : {"min_over_time", "max_over_time"}) {
        double extreme = 1;
        find_window_function(name)->over_samples({times, values}, {.ends = {5, 1, 1}, .length = 10},
                                                 {&extreme, 1});
        EXPECT_TRUE(extreme == 0 && std::signbit(extreme) == std::signbit(first)) << name;
      }
    }
  });
}

TEST(LaneQuantiles, AgreeWithSelectionAtEverySize) {
  std::mt19937_64 dice(3);
  const std::array<double, 4> odd_values{absent_value(), kNotANumber, kInfiniteValue, -kInfiniteValue};
  const std::array<double, 7> some_phis{0, 0.1, 0.5, 0.99, 1, -1, kNotANumber};
  LaneQuantiles quantiles;
  for (std::size_t count = 0; count <= LaneQuantiles::kMostValues; ++count) {
    const std::size_t width = 1 + dice() % kLanes;
    std::vector<std::vector<double>> sets(width);
    std::vector<double> values(width);
    quantiles.clear();
    for (std::size_t nth = 0; nth < count; ++nth) {
      for (std::size_t lane = 0; lane < width; ++lane) {
        values[lane] =
            dice() % 12 == 0 ? odd_values[dice() % odd_values.size()] : static_cast<double>(dice() % 500);
        if (!is_absent(values[lane])) sets[lane].push_back(values[lane]);
      }
      quantiles.add(values);
    }
    std::vector<double> phis(width);
    for (double& phi : phis) phi = some_phis[dice() % some_phis.size()];
    quantiles.read(phis, values);
    for (std::size_t lane = 0; lane < width; ++lane) {
      ASSERT_EQ(is_absent(values[lane]), sets[lane].empty());
      if (sets[lane].empty()) continue;
      const double expected = quantile_by_selection(sets[lane], phis[lane]);
      ASSERT_TRUE(values[lane] == expected || (std::isnan(values[lane]) && std::isnan(expected)))
          << values[lane] << " for " << expected << ", of " << count;
    }
  }
}

TEST(RowQuantiles, AgreeWithSelectionWhetherOrNotRowsKeepToTheirLevels) {
  std::mt19937_64 dice(4);
  const std::array<double, 4> odd_values{absent_value(), kNotANumber, kInfiniteValue, -kInfiniteValue};
  for (int round = 0; round < 150; ++round) {
    const std::size_t steps = 1 + dice() % 200;
    const std::uint64_t noise = std::array{1, 5, 2000}[dice() % 3];
    const std::uint64_t rarity = std::array{10, 1000, 100'000}[dice() % 3];
    std::vector<double> rows;
    for (std::size_t count = 1 + dice() % (round % 3 == 0 ? 300 : 20); count > 0; --count) {
      const std::uint64_t level = dice() % 200;
      const std::size_t end = dice() % 8 == 0 ? dice() % steps : steps;
      for (std::size_t step = 0; step < steps; ++step) {
        const double value =
            dice() % rarity == 0 ? odd_values[dice() % 4] : static_cast<double>(level + dice() % noise);
        rows.push_back(step < end ? value : absent_value());
      }
    }
    std::vector<double> phis(steps, std::array{0.0, 0.1, 0.5, 0.9, 1.0, 2.0}[dice() % 6]);
    if (round % 10 == 0) phis[dice() % steps] = 0.3;
    std::vector<double> got(steps);
    find_row_quantiles(rows, phis, got);
    for (std::size_t step = 0; step < steps; ++step) {
      std::vector<double> present;
      for (std::size_t at = step; at < rows.size(); at += steps) {
        if (!is_absent(rows[at])) present.push_back(rows[at]);
      }
      ASSERT_EQ(is_absent(got[step]), present.empty());
      const double expected = present.empty() ? kNotANumber : quantile_by_selection(present, phis[step]);
      ASSERT_TRUE(got[step] == expected || (std::isnan(got[step]) && std::isnan(expected)))
          << got[step] << " for " << expected << " in round " << round;
    }
  }
}

}  // namespace
}  // namespace sketchcar
