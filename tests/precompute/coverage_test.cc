// What the store claims to cover, through late data, holes, repairs, new plans and limits.

#include <thread>

#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kLength = 3 * kHour;
constexpr Millis kEnd = kEpoch + kLength;
constexpr std::string_view kSum = "sum by (service) (rate(requests[5m]))";
constexpr std::string_view kMax = "max_over_time(level[30m])";
constexpr Grid kLastHour{kEnd - kHour, kMinute, 60};

const Dataset& dataset() {
  static const Dataset data = rough_dataset(3, kLength);
  return data;
}

Plan paned_plan(Millis history = 4 * kHour) {
  return {.metrics = {{"requests", history + 5 * kMinute},
                      {"level", history + 30 * kMinute, PanePlan{{kMinute}, kExtremesPart}}},
          .tables = {{parsed(kSum), kMinute, history}}};
}

StoreRig rig_keeping(Millis sample_retention, bool has_upstream = false) {
  return StoreRig(
      paned_plan(), kVersion3,
      {.retention = 4 * kHour, .sample_retention = sample_retention, .has_upstream = has_upstream});
}

void expect_right(StoreRig& rig, const Grid& grid) {
  for (const std::string_view text : {kSum, kMax}) {
    EXPECT_TRUE(keeps_its_word(rig.ask(text, grid), truth(dataset(), text, grid))) << text;
  }
}

std::uint64_t dropped(const WriteOutcome& outcome, DropReason reason) {
  return outcome.dropped[static_cast<std::size_t>(reason)];
}

TEST(Ingest, CountsWhatItDropsAndKeepsTheRest) {
  StoreRig rig = rig_keeping(kHour);
  const Labels series{{kNameLabel, "level"}, {"pod", "a"}};
  const Labels unkept{{kNameLabel, "other"}};
  rig.store.exclude(ExclusionCause::kUnfaithfulStream, Exclusions::listing({{"other", "it is relabelled"}}));
  rig.write({{series, {{kEpoch - 2000, 1}, {kEpoch, 3}}}}, kAllTime);
  rig.store.maintain();
  const WriteOutcome outcome = rig.write(
      {{series,
        {{kEpoch + kHour, 9}, {kEpoch, 4}, {kEpoch - 1000, 2}, {kEpoch - 2000, 1}, {kEpoch - kDay, 0}}},
       {unkept, {{kEpoch, 1}}}},
      kAllTime);
  EXPECT_EQ(outcome.accepted, 1);
  for (const DropReason reason : {DropReason::kTooFarAhead, DropReason::kConflict, DropReason::kDuplicate,
                                  DropReason::kTooOld, DropReason::kUnplanned}) {
    EXPECT_EQ(dropped(outcome, reason), 1) << kDropReasonNames[static_cast<std::size_t>(reason)];
  }
  EXPECT_NE(outcome.first_invalid, "");
  EXPECT_EQ(rig.store.status().watermark, kEpoch);
  const Result<Answer> answer = rig.ask("sum_over_time(level[2001ms])", {kEpoch, 1, 1});
  ASSERT_TRUE(answer.ok()) << answer.error().message;
  EXPECT_EQ(answer->matrix.row(0).values[0], 6);
}

TEST(Coverage, EndsAtTheTailLimitAndStartsWithTheStream) {
  StoreRig rig = rig_keeping(4 * kHour);
  rig.stream(dataset(), {kEpoch, kEpoch + kHour});
  EXPECT_TRUE(rig.ask(kSum, {kEpoch + kHour + 30 * kSecond, 1, 1}).ok());
  EXPECT_FALSE(rig.ask(kSum, {kEpoch + kHour + 31 * kSecond, 1, 1}).ok());
  EXPECT_TRUE(rig.ask(kSum, {kEpoch + 5 * kMinute, 1, 1}).ok());
  EXPECT_FALSE(rig.ask(kSum, {kEpoch + 4 * kMinute, 1, 1}).ok());
}

TEST(Coverage, PastTheTailLimitNoQueryReachesBackToSamplesThatMayBeUnsent) {
  constexpr Millis kFront = kEpoch + kHour + 15 * kSecond;
  constexpr Millis kLastInTail = kFront + 30 * kSecond;
  StoreRig rig = rig_keeping(4 * kHour);
  rig.stream(dataset(), {kEpoch, kFront});
  ASSERT_EQ(rig.store.status().watermark, kFront);
  // The first subquery ends after the front, and the second at a point that is already in the table.
  for (const std::string& text :
       {fmt::format("max_over_time({}[10m:25s])", kSum), fmt::format("max_over_time({}[10m:1m])", kSum),
        std::string("level offset 10s"), fmt::format("level @ {}", (kFront + kSecond) / kSecond)}) {
    EXPECT_TRUE(rig.ask(text, {kLastInTail, 1, 1}).ok()) << text;
    const Result<Answer> late = rig.ask(text, {kLastInTail + kSecond, 1, 1});
    ASSERT_FALSE(late.ok()) << text;
    EXPECT_NE(late.error().message.find("ingest.tail_limit"), std::string::npos) << late.error().message;
  }
  const Grid later{kFront + 4 * kMinute, 1, 1};
  EXPECT_TRUE(keeps_its_word(rig.ask("level offset 5m", later), truth(dataset(), "level offset 5m", later)));
}

TEST(Coverage, ASeriesHeldBackIsTakenIntoPointsAlreadyBuilt) {
  StoreRig rig = rig_keeping(kHour);
  Dataset prompt = dataset();
  Dataset late;
  std::erase_if(prompt, [&](const auto& series) {
    return series.first.get("pod") == "p5" && late.insert(series).second;
  });
  rig.stream(dataset(), {kEpoch, kEnd - 4 * kMinute - 1});
  rig.stream(prompt, {kEnd - 4 * kMinute, kEnd});
  EXPECT_FALSE(keeps_its_word(rig.ask(kSum, kLastHour), truth(dataset(), kSum, kLastHour)));
  rig.write(late, {kEnd - 4 * kMinute, kEnd});
  expect_right(rig, kLastHour);
  rig.settle();
  expect_right(rig, kLastHour);
}

TEST(Coverage, APromptStreamHasItsPointsBuiltEarlyAndAStragglerStillCounts) {
  StoreRig rig = rig_keeping(kMinute);
  Dataset prompt = dataset();
  Dataset late;
  std::erase_if(prompt, [&](const auto& series) {
    return series.first.get("pod") == "p5" && late.insert(series).second;
  });
  const Grid newest{kEnd - kMinute, kMinute, 1};
  rig.stream(dataset(), {kEpoch, newest.start - 15 * kSecond - 1});
  rig.stream(prompt, {newest.start - 15 * kSecond, newest.start + 15 * kSecond - 1});
  const auto is_tabulated = [&] {
    return !rig.store.source(kVersion3)->tabulated(*parsed(kSum), newest, Precision::kExact).empty();
  };
  EXPECT_TRUE(is_tabulated());
  rig.write(late, {newest.start - 15 * kSecond, newest.start + 15 * kSecond - 1});
  EXPECT_FALSE(is_tabulated());
  expect_right(rig, newest);
}

TEST(Coverage, ABulkLoadClosesNoWindowEarly) {
  StoreRig rig = rig_keeping(10 * kMinute);
  rig.now = kEnd;
  for (Millis at = kEpoch; at < kEnd; at += kMinute) rig.write(dataset(), {at, at + kMinute - 1});
  expect_right(rig, kLastHour);
  rig.settle();
  expect_right(rig, kLastHour);
}

TEST(Coverage, EachKindOfHoleIsDeclinedAndThenRepaired) {
  const Millis middle = kEnd - 30 * kMinute;
  const std::map<std::string, std::function<Millis(StoreRig&)>> holes = {
      {"a silence", [&](StoreRig&) { return middle + 3 * kMinute; }},
      {"a restart of Prometheus",
       [&](StoreRig& rig) {
         rig.store.distrust_stream_since(middle - kMinute);
         return middle + 30 * kSecond;
       }},
      {"a failed check",
       [&](StoreRig& rig) {
         rig.store.rebuild(whole_metric("requests"), {middle - 5 * kMinute, middle});
         return middle;
       }},
  };
  for (const auto& [why, make_hole] : holes) {
    SCOPED_TRACE(why);
    StoreRig rig = rig_keeping(10 * kMinute, true);
    rig.now = kEpoch + kHour;
    rig.stream(dataset(), {kEpoch + kHour, middle - 1});
    rig.settle(&dataset());
    rig.stream(dataset(), {make_hole(rig), kEnd});
    EXPECT_FALSE(rig.store.status().is_settled);
    EXPECT_FALSE(rig.ask(kSum, kLastHour).ok());
    rig.settle(&dataset());
    expect_right(rig, {kEpoch, kMinute, 180});
  }
}

TEST(Coverage, BackfillAloneCoversUpToItsHorizonNewestFirst) {
  StoreRig rig = rig_keeping(10 * kMinute, true);
  rig.now = kEnd;
  rig.store.maintain();
  const std::optional<Repair> first = rig.store.begin_repair({kHour, 10});
  ASSERT_TRUE(first);
  EXPECT_GT(first->range.last, kEnd - kMinute);
  ASSERT_TRUE(rig.store.finish_repair(false).ok());
  EXPECT_FALSE(rig.ask(kSum, kLastHour).ok()) << "a failed repair covers nothing";
  rig.settle(&dataset());
  expect_right(rig, kLastHour);
  EXPECT_FALSE(rig.ask(kSum, {kEnd, 1, 1}).ok());
}

TEST(Coverage, HistoryIsFetchedThoughTheStreamKeepsBreaking) {
  StoreRig rig(samples_only_plan(), kVersion3, {.has_upstream = true});
  for (Millis at = kEpoch; at < kEpoch + 10 * kMinute; at += 15 * kSecond) {
    rig.store.distrust_stream_since(kEndOfTime);
    rig.stream(dataset(), {at, at + 15 * kSecond - 1});
    // There is time for the names, and for one stretch of samples.
    for (int repairs = 0; repairs < 2; ++repairs) ASSERT_TRUE(rig.repair(dataset(), {kHour, 10}));
  }
  EXPECT_TRUE(rig.store.metric_statuses().front().samples.contains({kEpoch - 2 * kHour, kEpoch}));
}

TEST(Coverage, ABacklogVouchesForNothingThatItHasYetToBring) {
  StoreRig rig = rig_keeping(kHour, true);
  rig.now = kEnd;
  rig.store.maintain();
  rig.write(dataset(), {kEnd - 30 * kMinute, kEnd - 29 * kMinute});
  EXPECT_FALSE(rig.ask(kSum, {kEnd - 5 * kMinute, 1, 1}).ok());
  rig.settle(&dataset());
  expect_right(rig, kLastHour);
}

TEST(Coverage, AStragglerFromTheOldStreamDoesNotCloseTheHoleOfARestart) {
  StoreRig rig = rig_keeping(kHour, true);
  const Millis restart = kEnd - 10 * kMinute;
  rig.stream(dataset(), {restart - 10 * kMinute, restart - 40 * kSecond});
  rig.settle(&dataset());
  rig.stream(dataset(), {restart - 10 * kSecond, restart});
  rig.store.distrust_stream_since(restart - kMinute);
  for (const Millis last : {restart - 110 * kSecond, restart - 50 * kSecond}) {
    rig.write(dataset(), {last - 15 * kSecond, last});
  }
  rig.stream(dataset(), {restart + 1, kEnd});
  rig.settle(&dataset());
  expect_right(rig, kLastHour);
}

TEST(Coverage, ALoneSampleFromTheFutureMasksNoOutage) {
  StoreRig rig = rig_keeping(kHour, true);
  const Millis outage = kEnd - 5 * kMinute;
  Dataset sent = dataset();
  for (auto& [labels, samples] : sent)
    std::erase_if(samples, [](const Sample& s) { return s.time > outage; });
  rig.stream(sent, {outage - 10 * kMinute, outage});
  rig.write({{{{"__name__", "stray"}}, {{outage + 9 * kMinute, 1}}}}, kAllTime);
  rig.settle(&sent);
  EXPECT_LE(rig.store.status().watermark, outage);

  rig.now = kEnd;
  rig.store.maintain();
  EXPECT_FALSE(rig.ask(kSum, {kEnd - kMinute, 1, 1}).ok());
  rig.settle(&dataset());
  expect_right(rig, kLastHour);
}

TEST(Coverage, ASenderThatStaysAheadOfTheClockIsBelieved) {
  StoreRig rig = rig_keeping(kHour, true);
  for (rig.now = kEnd - 10 * kMinute; rig.now <= kEnd - 5 * kMinute; rig.now += 15 * kSecond) {
    const Millis ahead = rig.now + 5 * kMinute;
    rig.write(dataset(), {ahead - 15 * kSecond + 1, ahead});
  }
  EXPECT_GT(rig.store.status().stream_time, kEnd - kMinute);
}

TEST(Coverage, AStreamThatResumesAheadOfTheClockIsBelievedAtAnySpeed) {
  StoreRig rig = rig_keeping(kHour, true);
  rig.now = kEnd - 8 * kMinute;
  for (Millis at = kEnd - 3 * kMinute; at < kEnd; at += 15 * kSecond) {
    rig.write(dataset(), {at, at + 15 * kSecond - 1});
  }
  rig.settle(&dataset());
  expect_right(rig, kLastHour);
}

TEST(Coverage, ABreakDuringARepairIsFetchedAgain) {
  StoreRig rig = rig_keeping(kHour, true);
  rig.stream(dataset(), {kEnd - kMinute, kEnd});
  rig.settle(&dataset());
  rig.store.rebuild(whole_metric("requests"), {kEnd - 30 * kMinute, kEnd});
  rig.store.maintain();
  const std::optional<Repair> repair = rig.store.begin_repair({kHour, 10});
  ASSERT_TRUE(repair && repair->range.contains(kEnd - 20 * kMinute));
  rig.store.distrust_stream_since(kEnd - 10 * kMinute);
  ASSERT_TRUE(rig.store.finish_repair(true).ok());
  EXPECT_TRUE(rig.ask(kSum, {kEnd - 11 * kMinute, 1, 1}).ok());
  EXPECT_FALSE(rig.ask(kSum, {kEnd - 9 * kMinute, 1, 1}).ok());
}

TEST(Coverage, AnExcludedMetricSaysWhyAndCanReturn) {
  StoreRig rig = rig_keeping(kHour, true);
  rig.now = kEnd;
  rig.settle(&dataset());
  rig.store.exclude(ExclusionCause::kUnfaithfulStream,
                    Exclusions::listing({{"requests", "relabelling drops it"}}));
  const Result<Answer> answer = rig.ask(kSum, kLastHour);
  ASSERT_FALSE(answer.ok());
  EXPECT_NE(answer.error().message.find("relabelling drops it"), std::string::npos);
  rig.store.exclude(ExclusionCause::kUnfaithfulStream, {});
  rig.settle(&dataset());
  expect_right(rig, kLastHour);
}

TEST(Replan, KeepsWhatStillAppliesAndBuildsTheRestFromTheSamplesThatAreLeft) {
  StoreRig rig = rig_keeping(10 * kMinute);
  rig.stream(dataset(), {kEpoch, kEnd - 20 * kMinute - 1});
  Plan wider = paned_plan();
  wider.metrics.push_back({"drift", kHour});
  wider.tables.push_back({parsed("sum(drift)"), kMinute, kHour});
  rig.store.replan(wider, kVersion3);
  rig.stream(dataset(), {kEnd - 20 * kMinute, kEnd});
  expect_right(rig, kLastHour);
  EXPECT_FALSE(rig.ask("sum(drift)", {kEnd - 30 * kMinute, 1, 1}).ok());
  const Grid recent{kEnd - 24 * kMinute, kMinute, 24};
  EXPECT_TRUE(keeps_its_word(rig.ask("sum(drift)", recent), truth(dataset(), "sum(drift)", recent)));
}

TEST(Retention, MemoryAndDiskLevelOffUnderChurn) {
  StoreRig rig(paned_plan(kHour), kVersion3,
               {.retention = kHour, .sample_retention = 10 * kMinute, .memory_limit_bytes = 1 << 18});
  std::vector<std::size_t> bytes;
  for (int hour = 0; hour < 12; ++hour) {
    Dataset data;
    for (const auto& [labels, samples] : dataset()) {
      std::vector<Sample>& moved = data[labels.with("service", fmt::format("h{}", hour))] = samples;
      for (Sample& sample : moved) sample.time += hour * kHour;
    }
    rig.stream(data, {kEpoch + hour * kHour, kEpoch + (hour + 1) * kHour - 1});
    rig.settle();
    bytes.push_back(rig.store.status().total_bytes() + rig.store.disk_bytes());
  }
  EXPECT_LT(std::ranges::max(std::span(bytes).last(4)), std::ranges::max(std::span(bytes).first(5)) * 5 / 4);
}

TEST(Concurrency, AnswersStayRightWhileWritesAndMaintenanceRun) {
  StoreRig rig = rig_keeping(5 * kMinute);
  rig.now = kEnd;
  rig.stream(dataset(), {kEpoch, kEpoch + kHour - 1});
  const Grid grid{kEpoch + 40 * kMinute, kMinute, 19};
  const Answer sums = truth(dataset(), kSum, grid);
  const Answer maxima = truth(dataset(), kMax, grid);
  std::atomic<bool> is_done = false;
  std::thread maintenance([&] {
    while (!is_done) rig.store.maintain();
  });
  std::thread writer([&] {
    for (Millis at = kEpoch + kHour; at < kEnd; at += kMinute) rig.write(dataset(), {at, at + kMinute - 1});
    is_done = true;
  });
  do {
    for (const auto& [text, expected] : {std::pair(kSum, &sums), std::pair(kMax, &maxima)}) {
      const Result<Answer> answer = rig.ask(text, grid);
      if (answer.ok()) {
        EXPECT_TRUE(keeps_its_word(answer, *expected));
      }
    }
  } while (!is_done);
  writer.join();
  maintenance.join();
  expect_right(rig, grid);
  expect_right(rig, kLastHour);
}

}  // namespace
}  // namespace sketchcar::testing
