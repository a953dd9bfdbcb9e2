// Past the time up to which it is complete, the store gives way to the samples that were fetched.

#include <random>

#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kEnd = kEpoch + 3 * kHour;

/// What remote write has brought of `data`: all up to `complete_until`, and after that pieces, some of which
/// are newer than what was fetched.
Dataset streamed(Dataset data, Millis complete_until, std::mt19937& dice) {
  for (auto& [labels, samples] : data) {
    const Millis reached = complete_until + static_cast<Millis>(dice() % 4) * kMinute;
    std::erase_if(samples, [&](const Sample& sample) { return sample.time > reached; });
    if (dice() % 2 == 0) samples.push_back({reached + 1, 1e9});
  }
  return data;
}

Tail tail_of(const Dataset& data, Millis complete_until) {
  const auto fetched = std::make_shared<FetchedSeries>();
  Tail tail{.fetched_until = kEnd, .parts = {fetched}};
  for (const auto& [labels, samples] : data) {
    tail.complete_until.emplace(labels.metric_name(), complete_until);
    SampleBuffer buffer;
    for (const Sample& sample : samples) buffer.push_back(sample);
    const SampleSpan newest = buffer.span().within({complete_until - kMinute, kEnd});
    EXPECT_TRUE(newest.empty() || fetched->add(labels, newest));
  }
  return tail;
}

TEST(Tail, GivesTheAnswerOfWhatWasFetchedWhateverHasArrived) {
  Plan plan = samples_only_plan();
  for (MetricPlan& metric : plan.metrics) {
    metric.panes = {{kMinute, 5 * kMinute}, kAllParts, 0.004};
    metric.prefers_panes = true;
  }
  plan.tables.push_back({parsed("sum by (service) (rate(requests[2m]))"), kMinute, kDay});

  for (const std::uint32_t seed : {1U, 2U}) {
    std::mt19937 dice(seed);
    const Millis complete_until = kEnd - 4 * kMinute - static_cast<Millis>(dice() % kMinute);
    Dataset data = rough_dataset(seed, kEnd - kEpoch);
    StoreRig rig(plan, seed == 1 ? kVersion2 : kVersion3);
    rig.stream(streamed(data, complete_until, dice), {kEpoch, kEnd});
    rig.settle();
    for (const char* name : {"requests", "level"})
      data[{{"__name__", name}, {"service", "newborn"}}] = {{kEnd - 50 * kSecond, 1},
                                                            {kEnd - 20 * kSecond, 4}};
    const Tail tail = tail_of(data, complete_until);

    for (const char* text :
         {"sum by (service) (rate(requests[2m]))", "increase(requests[2h])", "level",
          "count by (service) (level)", "timestamp(level)", "max_over_time(drift[1h] offset 1m)",
          "quantile_over_time(0.9, level[1h])", "max_over_time(sum(level)[10m:1m])"}) {
      for (const Grid grid : {Grid{kEnd - 20 * kMinute, kMinute, 21}, Grid{kEnd - 7777, 1, 1}}) {
        const Query query{
            .expr = parsed(text), .grid = grid, .dialect = rig.dialect, .target = {.relative = 0.01}};
        EXPECT_TRUE(keeps_its_word(evaluate(query, *rig.store.source(rig.dialect, &tail), nullptr),
                                   truth(data, text, grid, rig.dialect)))
            << text << " with seed " << seed;
      }
    }
  }
}

TEST(Tail, WithNothingFetchedTheNewestTimesAreNotRead) {
  StoreRig rig(samples_only_plan());
  rig.stream(rough_dataset(1, kHour), {kEpoch, kEpoch + kHour});
  const Tail tail{.complete_until = {{"level", kEpoch + 30 * kMinute}}};
  const auto is_answered = [&](Millis time) {
    const Query query{.expr = parsed("level"), .grid = {time, 1, 1}};
    return evaluate(query, *rig.store.source({}, &tail), nullptr).ok();
  };
  EXPECT_TRUE(is_answered(kEpoch + 30 * kMinute));
  EXPECT_FALSE(is_answered(kEpoch + 30 * kMinute + 1));
}

}  // namespace
}  // namespace sketchcar::testing
