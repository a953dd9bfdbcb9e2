// Everything that a process does to its store, all at once. Any answer that is given must be right.

#include "tests/concurrency/chores.h"
#include "tests/precompute/scratch_folder.h"
#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kStart = kEpoch + 25 * kMinute;
constexpr Millis kEnd = kEpoch + 45 * kMinute;
constexpr Millis kScrape = 15 * kSecond;
constexpr Grid kSteps{kEpoch + 15 * kMinute, kMinute, 29};
constexpr const char* kQueries[] = {"sum by (service) (rate(requests[5m]))",
                                    "max_over_time(level[10m])",
                                    "quantile_over_time(0.9, level[10m])",
                                    "quantile by (service) (0.5, abs(drift))",
                                    "sum by (service) (drift)",
                                    "drift"};

/// Each has state that the other lacks.
Plan plan_number(int number) {
  const PanePlan panes{{kMinute, 5 * kMinute}, kAllParts, number % 2 == 0 ? 0.004 : 0.002};
  Plan plan{.metrics = {{"requests", kHour}, {"level", kHour, panes, true}, {"drift", kHour}},
            .tables = {{parsed(kQueries[0]), kMinute, 40 * kMinute}}};
  if (number % 2 == 0)
    plan.tables.push_back({parsed(kQueries[3]), kMinute, 40 * kMinute, {Family::kDDSketch, 0.004}});
  return plan;
}

class BusyStore : public ::testing::Test {
 protected:
  BusyStore() {
    for (const char* text : kQueries) {
      for (std::size_t step = 0; step < kSteps.count; step += 2)
        truths[{text, step}] = truth(data, text, kSteps.slice(step, 1));
    }
    for (const auto& [labels, samples] : data) shards[labels.hash() % 2][labels] = samples;
    rig.stream(data, {kEpoch, kStart});
    rig.settle(&data);
  }

  /// Asks about times up to which every write has returned. Returns how many answers were given.
  int check_answers(StoreRig& asked, Millis until) const {
    int given = 0;
    for (const auto& [question, expected] : truths) {
      if (expected.grid.start > until || expected.grid.start < until - 8 * kMinute) continue;
      const Result<Answer> answer = asked.ask(question.first, expected.grid, 0.01);
      if (!answer.ok()) continue;
      EXPECT_TRUE(keeps_its_word(answer, expected)) << question.first << " at step " << question.second;
      ++given;
    }
    return given;
  }

  void save_and_check() {
    const Millis until = written_until;
    ASSERT_TRUE((++saves % 3 == 0 ? rig.manifest.save("") : rig.checkpoint("")).ok());
    const ScratchFolder copy;
    copy.copy_from(folder.path());
    StoreRig loaded(plan_number(0), kVersion3, {.has_upstream = true, .folder = copy.path()});
    ASSERT_TRUE(loaded.manifest.load("").ok());
    answers_after_loading += check_answers(loaded, until);
  }

  const Dataset data = rough_dataset(5, kEnd - kEpoch);
  const ScratchFolder folder;
  int saves = 0;
  std::map<std::pair<std::string, std::size_t>, Answer> truths;
  std::array<Dataset, 2> shards;
  StoreRig rig{
      plan_number(0),
      kVersion3,
      {.retention = kHour, .sample_retention = 6 * kMinute, .has_upstream = true, .folder = folder.path()}};
  std::atomic<Millis> written_until = kStart;
  std::atomic<int> answers_after_loading = 0;
};

TEST_F(BusyStore, AnswersStayRightThroughWritesMaintenanceRepairsPlansAndSaves) {
  std::atomic<int> answers = 0;
  {
    const auto ask = [&] { answers += check_answers(rig, written_until); };
    Chores chores({ask, ask, [&] { rig.store.maintain(); }, [&] { rig.store.compact(); },
                   [&] { rig.repair(data); }, [&] { save_and_check(); },
                   [&] { EXPECT_LE(rig.store.status().series, data.size()); },
                   [&] { EXPECT_EQ(rig.store.metric_statuses().size(), 3); }});
    for (int scrape = 1; written_until < kEnd; ++scrape) {
      const TimeRange range{written_until + 1, written_until + kScrape};
      rig.now = range.last;
      {
        const std::jthread other_shard([&] { rig.write(shards[1], range); });
        rig.write(shards[0], range);
      }
      written_until = range.last;
      if (scrape % 13 == 0) rig.store.replan(plan_number(scrape / 13), kVersion3);
      if (scrape % 17 == 0)
        rig.store.rebuild(whole_metric("requests"), {range.first - 3 * kMinute, range.first - kMinute});
      if (scrape % 19 == 0) rig.store.forget_series_keys();
      if (scrape % 8 == 0) chores.await_a_round();
    }
  }
  EXPECT_GT(answers, 0);
  EXPECT_GT(answers_after_loading, 0);
  rig.settle(&data);
  EXPECT_GE(check_answers(rig, kEnd), std::size(kQueries));
}

TEST(BusyPool, WideReadsShareItWhileSamplesArrive) {
  constexpr int kSeries = 1500;
  constexpr Millis kLast = kEpoch + 40 * kScrape;
  Dataset data;
  for (int pod = 0; pod < kSeries; ++pod) {
    auto& samples = data[Labels{{kNameLabel, "level"}, {"pod", std::to_string(pod)}}];
    for (Millis at = kEpoch; at <= kLast; at += kScrape) samples.push_back({at, 1.0 * pod});
  }
  StoreRig rig(samples_only_plan());
  rig.now = kLast;
  std::atomic<Millis> written_until = kLast - 6 * kScrape;
  rig.write(data, {kEpoch, written_until});
  const auto ask = [&] {
    for (const auto& [text, factor] : {std::pair("sum(sum_over_time(level[1m]))", 4), {"sum(level)", 1}}) {
      const Result<Answer> answer = rig.ask(text, {written_until, 1, 1});
      ASSERT_TRUE(answer.ok()) << answer.error().message;
      EXPECT_EQ(answer->matrix.row(0).values[0], factor * kSeries * (kSeries - 1) / 2) << text;
    }
  };
  Chores chores({ask, ask, [&] { rig.store.maintain(); }});
  for (; written_until < kLast; written_until += kScrape) {
    rig.write(data, {written_until + 1, written_until + kScrape});
    chores.await_a_round();
  }
}

}  // namespace
}  // namespace sketchcar::testing
