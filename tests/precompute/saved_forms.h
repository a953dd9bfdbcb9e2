#pragma once

#include "tests/precompute/store_rig.h"

// The data and the plan of the saved examples, which hold samples, panes and tables, exact and sketched.
// They were made from these and nothing random, so these must not change.
namespace sketchcar::testing::saved_forms {

constexpr Millis kEnd = kEpoch + 2 * kHour;
constexpr Millis kSampleRetention = 10 * kMinute;
constexpr Grid kOld{kEpoch + 30 * kMinute, 5 * kMinute, 6};  ///< Its samples are gone by kEnd.
constexpr Grid kRecent{kEnd - 3 * kMinute, 7 * kSecond, 10};
constexpr std::string_view kOrigin = "no upstream";

constexpr const char* kFromPanes = "increase(requests[10m])";
constexpr const char* kFromPaneSketches = "quantile_over_time(0.9, level[10m])";
constexpr const char* kFromTable = "sum by (service) (drift)";
constexpr const char* kFromSketchTable = "quantile by (service) (0.5, abs(drift))";

inline Dataset example_dataset() {
  Dataset data;
  for (const int pod : {1, 2}) {
    for (const char* name : {"requests", "level", "drift"}) {
      auto& samples = data[Labels{{kNameLabel, name}, {"service", "s"}, {"pod", std::to_string(pod)}}];
      for (int i = 0; i <= 480; ++i)
        samples.push_back({kEpoch + 15 * kSecond * i, 1 + 0.25 * (i * pod % 170)});
    }
  }
  return data;
}

/// Some examples also have chunks of the greatest length, with outliers throughout.
constexpr Grid kDense{kEpoch, 5 * kSecond, 1441};

inline Dataset dense_dataset() {
  std::vector<Sample> samples;
  samples.reserve(kDense.count);
  for (int i = 0; i < static_cast<int>(kDense.count); ++i)
    samples.push_back({kEpoch + kDense.step * i - (i % 101 == 100 ? 900 : 0), i % 97 == 0 ? 1e9 + i : i % 7});
  return {{Labels{{kNameLabel, "dense"}}, samples}};
}

inline Plan every_form() {
  const PanePlan panes{{5 * kMinute, 20 * kMinute}, kAllParts, 0.004};
  return {
      .metrics = {{"requests", 4 * kHour, PanePlan{panes.lengths, kAllParts}},
                  {"level", 4 * kHour, panes},
                  {"drift", 4 * kHour}},
      .tables = {
          {parsed(kFromTable), 5 * kMinute, 3 * kHour},
          {parsed(kFromSketchTable), 5 * kMinute, 3 * kHour, {.family = Family::kDDSketch, .alpha = 0.004}}}};
}

inline ::testing::AssertionResult answers(StoreRig& rig, const char* text, const Grid& grid,
                                          const Dataset& data) {
  return keeps_its_word(rig.ask(text, grid, 0.01), truth(data, text, grid, rig.dialect)) << " for " << text;
}

inline void expect_every_answer(StoreRig& rig, const Dataset& data) {
  for (const char* text : {kFromPanes, kFromPaneSketches, kFromTable, kFromSketchTable})
    EXPECT_TRUE(answers(rig, text, kOld, data));
  EXPECT_TRUE(answers(rig, "rate(requests[1m])", kRecent, data));
}

inline void expect_dense_samples(StoreRig& rig) {
  const Grid grid = kDense.within({kEpoch + 5 * kMinute, kEnd});  // Where the lookback is covered.
  for (const char* text : {"dense", "timestamp(dense)"})
    EXPECT_TRUE(answers(rig, text, grid, dense_dataset()));
  EXPECT_TRUE(answers(rig, "avg_over_time(dense[115m])", {kEnd, 1, 1}, dense_dataset()));
}

inline bool covers_nothing(const Store& store) {
  return !store.status().watermark &&
         std::ranges::all_of(store.metric_statuses(), [](const MetricStatus& metric) {
           return metric.samples.empty() && metric.panes.empty();
         });
}

}  // namespace sketchcar::testing::saved_forms
