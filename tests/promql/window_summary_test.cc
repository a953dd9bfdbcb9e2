#include "promql/model/window_summary.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "promql/functions/window_function.h"
#include "tests/promql/same_value.h"

namespace sketchcar {
namespace {

using Random = std::mt19937_64;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

double uniform(Random& random) { return static_cast<double>(random() >> 11) * 0x1p-53; }

struct Shape {
  const char* name;
  double (*next)(Random& random, double previous);
  bool is_extreme = false;  ///< Then a summary may decline to answer.
};

constexpr Shape kShapes[] = {
    {"counter",
     [](Random& random, double previous) { return (random() % 9 == 0 ? 0 : previous) + uniform(random); }},
    {"signed", [](Random& random, double) { return 200 * uniform(random) - 100; }},
    {"constant", [](Random&, double) { return 0.1; }},
    {"few values", [](Random& random, double) { return static_cast<double>(random() % 3); }},
    {"far from zero", [](Random& random, double) { return 1e9 + uniform(random); }, true},
    {"narrow", [](Random& random, double) { return 1000 + static_cast<double>(random() % 100) / 10; }},
    {"cancelling", [](Random& random, double) { return std::array{1e16, -1e16, 1.0}[random() % 3]; }, true},
    {"not finite",
     [](Random& random, double) {
       return random() % 6 != 0 ? uniform(random)
                                : std::array{kInfinity, -kInfinity, std::nan("")}[random() % 3];
     },
     true},
    {"overflowing", [](Random& random, double) { return 1e308 * (1 + uniform(random) / 2); }, true},
};

/// Up to 40 samples at uneven times, with stale markers among them.
SampleBuffer make_series(const Shape& shape, Random& random) {
  SampleBuffer series;
  Sample sample;
  for (auto count = random() % 41; count > 0; --count) {
    sample = {sample.time + 1 + static_cast<Millis>(random() % 20'000), shape.next(random, sample.value)};
    series.push_back({sample.time, random() % 10 == 0 ? stale_marker() : sample.value});
  }
  return series;
}

/// Cuts anywhere, so that parts may be empty and the merges form any tree.
WindowSummary merged(SampleSpan samples, SummaryParts parts, Random& random) {
  if (samples.empty() || random() % 4 == 0) return WindowSummary::of(samples, parts);
  const std::size_t cut = random() % (samples.size() + 1);
  WindowSummary summary = merged(samples.slice(0, cut), parts, random);
  summary.append(merged(samples.slice(cut, samples.size() - cut), parts, random), parts);
  return summary;
}

std::vector<double> fields_of(const WindowSummary& summary) {
  const auto number = [](auto integer) { return static_cast<double>(integer); };
  const bool has_variance = summary.specials == 0 && std::isfinite(summary.sum.value());
  return {number(summary.count),
          number(summary.stale_time),
          number(summary.specials),
          summary.sum.value(),
          summary.min,
          summary.max,
          has_variance ? summary.squared_deviations : 0,
          number(summary.first.time),
          summary.first.value,
          number(summary.previous.time),
          summary.previous.value,
          number(summary.last.time),
          summary.last.value,
          summary.lost_to_resets.value(),
          number(summary.resets),
          number(summary.changes)};
}

TEST(WindowSummary, AnySplitAndMergeAgreesWithOnePass) {
  Random random(1);
  for (const Shape& shape : kShapes) {
    for (int round = 0; round < 500; ++round) {
      const SampleBuffer series = make_series(shape, random);
      const std::vector<double> whole = fields_of(WindowSummary::of(series.span(), kAllParts));
      const std::vector<double> joined = fields_of(merged(series.span(), kAllParts, random));
      for (std::size_t field = 0; field < whole.size(); ++field) {
        ASSERT_PRED2(same_value, whole[field], joined[field])
            << shape.name << ", round " << round << ", field " << field;
      }
    }
  }
}

/// Compares the two forms of `function` on sliding windows, and returns how many the summary declined.
int compare_forms(const WindowFunction& function, const SampleBuffer& series, PrometheusVersion version,
                  Random& random) {
  SampleBuffer given;
  for (std::size_t at = 0; at < series.size(); ++at) {
    if (function.reads_stale_markers || !is_stale(series.span().values[at]))
      given.push_back(series.span()[at]);
  }
  std::array<double, 12> expected{};
  const Windows windows{.ends = {0, 37'001, expected.size()},
                        .length = 1 + static_cast<Millis>(random() % 300'000),
                        .dialect = {.version = version}};
  function.over_samples(given.span(), windows, expected);
  int declined = 0;
  for (std::size_t step = 0; step < expected.size(); ++step) {
    const WindowSummary summary = merged(series.span().within(windows.at(step)), function.parts, random);
    const std::optional<double> actual = function.from_summary(summary, windows, step);
    declined += actual ? 0 : 1;
    EXPECT_PRED2(same_value, expected[step], actual.value_or(expected[step])) << "step " << step;
  }
  return declined;
}

TEST(WindowSummary, GivesEachFunctionWhatTheSamplesDo) {
  std::vector<const WindowFunction*> functions{&instant_value(), &instant_timestamp()};
  for (const char* name :
       {"rate", "increase", "delta", "irate", "idelta", "resets", "changes", "sum_over_time", "avg_over_time",
        "min_over_time", "max_over_time", "count_over_time", "last_over_time", "present_over_time",
        "stddev_over_time", "stdvar_over_time"}) {
    functions.push_back(find_window_function(name));
    ASSERT_TRUE(functions.back() != nullptr && functions.back()->from_summary != nullptr) << name;
  }
  Random random(2);
  for (const WindowFunction* function : functions) {
    for (const Shape& shape : kShapes) {
      for (int round = 0; round < 60 && !HasFailure(); ++round) {
        SCOPED_TRACE(fmt::format("{} of {}, round {}", function->name, shape.name, round));
        const PrometheusVersion version = round % 2 == 0 ? PrometheusVersion{2, 42} : PrometheusVersion{3, 5};
        const int declined = compare_forms(*function, make_series(shape, random), version, random);
        EXPECT_TRUE(declined == 0 || shape.is_extreme) << "declined ordinary values";
      }
    }
  }
}

}  // namespace
}  // namespace sketchcar
