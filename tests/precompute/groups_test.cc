// Aggregations whose groups the index numbers, against sums worked out from the raw samples.

#include <cmath>
#include <random>

#include "promql/eval/answer_json.h"
#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kScrape = 15 * kSecond;

/// `sum by (label) (level)`, with no help from the store.
Answer sum_of_levels(const Dataset& data, const std::string& label, const Grid& grid, Millis until) {
  std::map<Labels, std::vector<double>> sums;
  for (const auto& [labels, samples] : data) {
    for (std::size_t step = 0; labels.metric_name() == "level" && step < grid.count; ++step) {
      const auto after = std::ranges::upper_bound(samples, std::min(grid.at(step), until), {}, &Sample::time);
      if (after == samples.begin()) continue;
      const Sample latest = *std::prev(after);
      if (latest.time <= grid.at(step) - 5 * kMinute || is_stale(latest.value)) continue;
      double& sum =
          sums.try_emplace({{label, labels.get(label)}}, grid.count, absent_value()).first->second[step];
      sum = (is_absent(sum) ? 0 : sum) + latest.value;
    }
  }
  Answer answer{.matrix = Matrix(grid.count)};
  for (const auto& [labels, values] : sums) answer.matrix.accept(labels, {values});
  return answer;
}

::testing::AssertionResult sums_right(StoreRig& rig, const Dataset& data, const std::string& label,
                                      const Grid& grid, Millis until = kEndOfTime) {
  return keeps_its_word(rig.ask(fmt::format("sum by ({}) (level)", label), grid),
                        sum_of_levels(data, label, grid, until));
}

Dataset flat_levels(int pods, int services, TimeRange range) {
  Dataset data;
  for (int pod = 0; pod < pods; ++pod) {
    auto& samples = data[Labels{{kNameLabel, "level"},
                                {"pod", fmt::format("p{}", pod)},
                                {"service", fmt::format("s{}", pod % services)}}];
    for (Millis at = range.first; at <= range.last; at += kMinute)
      samples.push_back({at, static_cast<double>(pod + at - kEpoch)});
  }
  return data;
}

TEST(Groups, EveryDistanceBehindTheNewestSampleIsRight) {
  const Dataset data = rough_dataset(3, 2 * kHour);
  StoreRig rig(samples_only_plan());
  rig.stream(data, {kEpoch, kEpoch + 20 * kMinute - 1});
  for (Millis at = kEpoch + 20 * kMinute; at < kEpoch + 2 * kHour; at += kScrape) {
    const Millis until = at + kScrape - 1;
    rig.stream(data, {at, until});
    for (const Millis back : {Millis{0}, kScrape - 1, 3 * kScrape, 5 * kScrape + 7, 10 * kMinute}) {
      for (const std::size_t steps : {1U, 3U, 9U}) {
        const Grid grid{until - back - static_cast<Millis>(steps - 1) * kScrape, kScrape, steps};
        ASSERT_TRUE(sums_right(rig, data, "service", grid, until)) << at - kEpoch << " " << back;
      }
    }
  }
}

TEST(Groups, AQuantileAtOneTimeKeepsEveryValue) {
  constexpr Millis kLast = kEpoch + 10 * kMinute;
  Dataset data = flat_levels(3000, 3, {kEpoch, kLast});
  for (auto& [labels, samples] : data) {
    if (labels.get("service") == "s2" || labels.get("pod") == "p0") samples.resize(1);  // Long gone.
  }
  StoreRig rig(samples_only_plan());
  rig.stream(data, {kEpoch, kLast});
  Answer medians{.matrix = Matrix(1)};
  for (const auto& [service, pod] : {std::pair("s0", 1500.0), std::pair("s1", 1499.5)})
    medians.matrix.values(medians.matrix.add_row({{"service", service}}))[0] = pod + (kLast - kEpoch);
  EXPECT_TRUE(keeps_its_word(rig.ask("quantile by (service) (0.5, level)", {kLast, kMinute, 1}), medians));
}

TEST(Groups, ANewestSampleThatIsReplacedOrErasedDoesNotCount) {
  constexpr Millis kLast = kEpoch + 10 * kMinute;
  Dataset data = flat_levels(4, 2, {kEpoch, kLast});
  StoreRig rig(samples_only_plan(), kVersion3, {.has_upstream = true});
  rig.stream(data, {kEpoch, kLast});
  ASSERT_TRUE(sums_right(rig, data, "service", {kLast, kMinute, 1}));
  data.begin()->second.back().value = 1000;
  std::next(data.begin())->second.pop_back();
  rig.store.rebuild(whole_metric("level"), {kLast - kMinute, kLast});
  rig.settle(&data);
  EXPECT_TRUE(sums_right(rig, data, "service", {kLast, kMinute, 1}));
}

TEST(Groups, SurviveTheRemovalOfEarlierSeries) {
  constexpr Millis kLast = kEpoch + 2 * kHour;
  Dataset data = flat_levels(30, 7, {kEpoch, kLast});
  int index = 0;
  for (auto& [labels, samples] : data) {
    if (index++ % 3 == 0) samples.resize(10);
  }
  StoreRig rig({}, kVersion3, {.sample_retention = 20 * kMinute, .memory_limit_bytes = 1 << 15});
  rig.stream(data, {kEpoch, kEpoch + 6 * kMinute - 1});
  for (Millis at = kEpoch + 6 * kMinute; at <= kLast; at += kMinute) {
    rig.stream(data, {at, at + kMinute - 1});
    ASSERT_TRUE(sums_right(rig, data, "service", {at, kMinute, 1})) << at - kEpoch;
  }
  EXPECT_EQ(rig.store.status().series, 20);
}

TEST(Groups, AsManyAsThereAreSeriesAreRight) {
  constexpr Millis kLast = kEpoch + 6 * kMinute;
  const Dataset data = flat_levels(25'000, 5, {kEpoch, kLast});
  StoreRig rig(samples_only_plan());
  rig.now = kLast;
  rig.write(data, {kEpoch, kLast});
  EXPECT_TRUE(sums_right(rig, data, "pod", {kLast, kMinute, 1}));
  EXPECT_TRUE(sums_right(rig, data, "service", {kLast - kMinute, kMinute, 2}));
}

// What is sorted is held whole, and so added up on one thread, in one order.
TEST(Groups, ThatSeveralCoresFillGiveTheSameBitsAsOneCore) {
  constexpr Millis kLast = kEpoch + 3 * kHour;
  Dataset data = flat_levels(600, 5, {kEpoch, kLast});
  std::mt19937_64 dice(9);
  for (auto& [labels, samples] : data) {
    samples.resize(dice() % 4 == 0 ? 1 + dice() % 150 : samples.size());
    for (Sample& sample : samples) sample.value = static_cast<double>(dice() % 2'000'000) / 1000 - 1000;
    if (dice() % 20 == 0)
      samples[dice() % samples.size()].value = std::array{NAN, INFINITY, -INFINITY}[dice() % 3];
  }
  StoreRig rig(samples_only_plan());
  rig.now = kLast;
  rig.write(data, {kEpoch, kLast});
  const Grid grid{kEpoch + 10 * kMinute, 15 * kSecond, 600};
  for (const char* op : {"sum", "avg", "min", "max", "count", "group"}) {
    const Result<Answer> alone = rig.ask(fmt::format("{} by (service) (sort(level))", op), grid);
    ASSERT_TRUE(alone.ok());
    for (int round = 0; round < 3; ++round) {
      const Result<Answer> shared = rig.ask(fmt::format("{} by (service) (level)", op), grid);
      ASSERT_TRUE(shared.ok() && to_json(*shared) == to_json(*alone)) << op;
    }
  }
}

// What is sorted is held whole, and each row of it taken by its own labels.
TEST(Groups, PassThroughOperatorsAsTheirRowsWould) {
  constexpr Millis kLast = kEpoch + 2 * kHour;
  Dataset data;
  for (int pod = 0; pod < 60; ++pod) {
    const std::string name = fmt::format("p{}", pod);
    const std::string team = fmt::format("t{}", pod % 4);
    for (Millis at = kEpoch + pod * kMinute; at <= kLast; at += kMinute) {
      const Millis minutes = (at - kEpoch) / kMinute;
      const Sample sample{at, static_cast<double>(pod + minutes)};
      for (const char* mode : {"a", "b", "c"})
        data[Labels{{kNameLabel, "level"}, {"pod", name}, {"mode", mode}}].push_back(sample);
      if (pod % 7 != 0) data[Labels{{kNameLabel, "owner"}, {"pod", name}, {"team", team}}].push_back({at, 2});
      if (pod < 3) data[Labels{{kNameLabel, "size"}, {"team", team}, {"floor", name}}].push_back(sample);
    }
  }
  StoreRig rig(samples_only_plan());
  rig.now = kLast;
  rig.write(data, {kEpoch, kLast});
  const Grid grid{kEpoch + 10 * kMinute, 15 * kSecond, 400};
  const auto answer_to = [&](std::string_view text, std::string_view many) {
    const Result<Answer> answer = rig.ask(fmt::format(fmt::runtime(text), many), grid);
    return answer.ok() ? to_json(*answer) : answer.error().message;
  };
  const std::pair<const char*, const char*> cases[] = {
      {"sum by (team) ({} * on (pod) group_left (team) owner)", R"("team":"t3")"},
      {"max by (team, mode) (owner - on (pod) group_right (team) {})", R"("mode":"c","team":"t3")"},
      {"quantile by (mode) (0.3, {} > on (pod) group_left owner)", R"("mode":"c")"},
      {"count by (floor) ({} * on (pod) group_left (team) owner / on (team) group_left (floor) size)", "p2"},
      {"sum({} * on (pod) group_left (mode) owner)", "grouping labels must ensure unique matches"},
      {"sum({} * on (pod) owner)", "many-to-one matching must be explicit"},
      {"sum by (team) (8 * -{} * on (pod) group_left (team) owner / time())", R"("team":"t3")"},
      {"avg by (mode) (clamp(abs({}) - 3, 0, scalar(count(owner))))", R"("mode":"c")"},
      {"count by (__name__, mode) (4 < {})", R"("mode":"c")"},
      {"count by (__name__, mode) ({} > bool 4)", R"({"mode":"c"})"},
      {"max without (pod) (round({} / 7))", R"({"mode":"c"})"},
      {"sum by (mode) ({} and on (pod) (owner * time() % 600 > 0))", R"("mode":"c")"},
      {"count by (pod) ({} unless on (pod) (owner * time() % 600 > 0))", "p56"},
      {"min by (mode) (2 * ({} unless ignoring (mode, team) owner))", R"("mode":"c")"},
      {"sum_over_time(({} * 2 and on (pod) owner)[5m:1m])", "p59"},
      {"owner and on (pod) {}", "p59"},
      {"size unless on (floor, mode) {}", "p2"}};
  for (const auto& [text, part] : cases) {
    for (const std::string many : {"level", "delta(level[5m])"}) {
      const std::string answer = answer_to(text, many);
      EXPECT_NE(answer.find(part), std::string::npos) << text << answer.substr(0, 200);
      EXPECT_TRUE(answer == answer_to(text, "sort(" + many + ")")) << text;
    }
  }
}

TEST(Groups, ADroppedNameFormsNoGroupAndTwoMetricsShareTheirs) {
  const Dataset data = rough_dataset(3, 20 * kMinute);
  StoreRig rig(samples_only_plan());
  rig.stream(data, {kEpoch, kEpoch + 20 * kMinute});
  const Grid grid{kEpoch + 10 * kMinute, kMinute, 2};
  const std::pair<const char*, const char*> alike[] = {
      {"sum by (__name__, service) (delta(level[5m]))", "sum by (service) (sort(delta(level[5m])))"},
      {R"(sum by (pod) ({__name__=~"level|drift"}))", "sum by (pod) (level + drift)"},
      {"max without (pod) (level)", "max by (service) (sort(level))"}};
  for (const auto& [text, other] : alike)
    EXPECT_TRUE(keeps_its_word(rig.ask(text, grid), truth(data, other, grid))) << text;
  const Result<Answer> collided = rig.ask(R"(sum(abs({__name__=~"level|drift"})))", grid);
  ASSERT_FALSE(collided.ok());
  EXPECT_EQ(collided.error().message, "vector cannot contain metrics with the same labelset");
}

TEST(Groups, OfAnySizeKeepTheirBestRows) {
  constexpr Millis kLast = kEpoch + 30 * kMinute;
  const Grid grid{kEpoch + 10 * kMinute, kMinute, 21};
  std::mt19937_64 dice(4);
  Dataset data;
  for (int service = 1; service <= 6; ++service) {
    for (int pod = 0; pod < service; ++pod) {
      auto& samples = data[Labels{
          {kNameLabel, "level"}, {"pod", fmt::format("p{}", pod)}, {"service", fmt::format("s{}", service)}}];
      for (Millis at = kEpoch + pod * 4 * kMinute; at <= kLast; at += kMinute)
        samples.push_back({at, static_cast<double>(dice() % 1'000'000)});
    }
  }
  StoreRig rig(samples_only_plan());
  rig.now = kLast;
  rig.write(data, {kEpoch, kLast});
  Answer best{.matrix = Matrix(grid.count)};
  for (const auto& [labels, samples] : data) {
    const std::span<double> values = best.matrix.values(best.matrix.add_row(labels));
    for (const Sample sample : samples) {
      if (sample.time < grid.start) continue;
      const auto beats = [&, service = labels.get("service")](const auto& other) {
        const auto rival = std::ranges::find(other.second, sample.time, &Sample::time);
        return other.first.get("service") == service && rival != other.second.end() &&
               rival->value > sample.value;
      };
      if (std::ranges::count_if(data, beats) < 2 + sample.time / kMinute % 2)
        values[grid.index_of(sample.time)] = sample.value;
    }
  }
  EXPECT_TRUE(keeps_its_word(rig.ask("topk by (service) (2 + time() / 60 % 2, level)", grid), best));
}

TEST(Groups, WhoseValuesAddUpToZeroAreNotAbsent) {
  StoreRig rig(samples_only_plan());
  rig.now = kEpoch + 10 * kMinute;
  rig.write(flat_levels(2, 1, {kEpoch, rig.now}), {kEpoch, rig.now});
  for (const char* text : {"sum(level * -0)", "sum(level * 0)", "sum(level * 2 - 1200001)"}) {
    const Result<Answer> answer = rig.ask(text, {rig.now, kMinute, 1});
    ASSERT_TRUE(answer.ok() && answer->matrix.rows() == 1) << text;
    EXPECT_EQ(answer->matrix.row(0).values[0], 0) << text;
  }
}

}  // namespace
}  // namespace sketchcar::testing
