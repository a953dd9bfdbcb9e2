// The store against a plain map of samples, through seeded runs of all that can happen to it. Any answer that
// it gives must be the map's, and once it has settled it must answer all that its limits allow.

#include <random>

#include "tests/precompute/scratch_folder.h"
#include "tests/precompute/store_rig.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kScrape = 15 * kSecond;
constexpr Millis kLength = 4 * kHour;
constexpr Millis kMostLate = 8 * kMinute;
constexpr int kPods = 6;

struct Conditions {
  const char* name;
  StoreOptions options;
  Millis answered_length = kLength;  ///< Up to the newest sample, after settling.
  std::size_t disk_room = StoreOptions::kUnlimited;
};

std::vector<Conditions> all_conditions() {
  return {
      {"Alone", {}},
      {"AloneInLittleMemory", {.memory_limit_bytes = 1 << 17}},
      {"AloneWithRetention", {.retention = kHour}, 2 * kHour},
      {"AloneWithShortSamples", {.sample_retention = 20 * kMinute}, 20 * kMinute},
      {"Upstream", {.has_upstream = true}},
      {"UpstreamInLittleMemory", {.memory_limit_bytes = 1 << 17, .has_upstream = true}},
      {"UpstreamWithRetention", {.retention = kHour, .has_upstream = true}, 2 * kHour},
      {"UpstreamWithShortSamples", {.sample_retention = 20 * kMinute, .has_upstream = true}, 20 * kMinute},
      {"UpstreamOnLittleDisk", {.has_upstream = true}, 10 * kMinute, 160 << 10}};
}

Plan plan_number(std::uint64_t number) {
  Plan plan{
      .metrics = {{"requests", kHour, PanePlan{{kMinute, 5 * kMinute}, kAllParts}, true}, {"level", kHour}},
      .tables = {{parsed("sum by (service) (rate(requests[5m]))"), kMinute, kHour}}};
  if (number % 2 == 0) plan.metrics[1].panes = PanePlan{{5 * kMinute, 20 * kMinute}, kAllParts, 0.004};
  return plan;
}

bool are_same_bits(SampleSpan one, SampleSpan other) {
  return std::ranges::equal(one.times, other.times) &&
         std::ranges::equal(std::as_bytes(one.values), std::as_bytes(other.values));
}

class Simulation {
 public:
  Simulation(const Conditions& conditions, std::uint64_t seed) : conditions_(conditions), dice_(seed) {
    for (Pod& pod : pods_) pod = new_pod();
    start_store();
    deliver(scrape());
  }

  void play() {
    while (now_ < kEpoch + kLength && !::testing::Test::HasFailure()) {
      for (std::uint64_t scrapes = 1 + roll(4); scrapes > 0; --scrapes) deliver(scrape());
      act();
      if (roll(3) == 0) ask({kEpoch - 10 * kMinute, now_}, false);
    }
    deliver(scrape());
    // The blocks that the manifest lists count against the disk limit until it is saved again.
    rig_->settle(has_upstream() ? &model_ : nullptr, [this] {
      EXPECT_TRUE(!has_upstream() || rig_->manifest.superseded_bytes() == 0 || rig_->manifest.save("").ok());
    });
    EXPECT_EQ(rig_->store.take_troubles(), std::vector<std::string>());
    for (int question = 0; question < 30 && !::testing::Test::HasFailure(); ++question)
      ask({now_ - conditions_.answered_length + kMinute, now_}, true);
    EXPECT_LE(rig_->store.disk_bytes(), conditions_.disk_room);
    EXPECT_GT(answered_, 100);
    EXPECT_GT(kills_, 0);
  }

 private:
  struct Pod {
    Labels labels;
    Millis offset = 0;
    double total = 0;
  };

  bool has_upstream() const { return conditions_.options.has_upstream; }
  std::uint64_t roll(std::uint64_t sides) { return dice_() % sides; }
  Millis up_to(Millis length) { return static_cast<Millis>(roll(static_cast<std::uint64_t>(length) + 1)); }
  double any_value() { return 1 + static_cast<double>(roll(1'000'000)) / 7; }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[roll(choices.size())];
  }

  Pod new_pod() {
    const Labels labels{{"pod", fmt::format("p{}", ++pods_made_)}, {"service", fmt::format("s{}", roll(3))}};
    return {roll(3) == 0 ? labels.with("zone", "z") : labels, roll(2) == 0 ? 0 : up_to(kScrape - 1)};
  }

  /// The first value for a time stays.
  void remember(const Dataset& request) {
    for (const auto& [labels, samples] : request) {
      std::vector<Sample>& held = model_[labels];
      for (const Sample sample : samples) {
        const auto place = std::ranges::lower_bound(held, sample.time, {}, &Sample::time);
        if (place == held.end() || place->time != sample.time) held.insert(place, sample);
      }
    }
  }

  Dataset scrape() {
    now_ += kScrape;
    rig_->now = now_;
    Dataset request;
    for (Pod& pod : pods_) {
      if (roll(50) == 0) continue;
      const bool ends = roll(200) == 0;
      pod.total = (roll(100) == 0 ? 0 : pod.total) + static_cast<double>(roll(50));
      request[pod.labels.with(kNameLabel, "requests")] = {
          {now_ - pod.offset, ends ? stale_marker() : pod.total}};
      request[pod.labels.with(kNameLabel, "level")] = {
          {now_ - pod.offset, ends ? stale_marker() : any_value()}};
      if (ends) pod = new_pod();
    }
    // Only long chunks have summaries.
    std::vector<Sample>& dense = request[{{kNameLabel, "dense"}, {"service", "s1"}}];
    for (Millis at = now_ - kScrape + kSecond; at <= now_; at += kSecond)
      dense.push_back({at, roll(500) == 0 ? stale_marker() : any_value()});
    if (roll(150) == 0) request[{{kNameLabel, fmt::format("rare{}", roll(3))}}] = {{now_, any_value()}};
    remember(request);
    return request;
  }

  void deliver(const Dataset& request) {
    ASSERT_TRUE(rig_->store.make_room().ok());
    rig_->write(request, kAllTime);
    log_.emplace_back(now_, request);
    // With all in the same demand, only age decides what is evicted.
    if (conditions_.disk_room != StoreOptions::kUnlimited)
      rig_->store.note_asked({}, {now_ - kMinute, now_}, 0);
  }

  /// New samples, repeats, and other values for times that are held.
  void deliver_late() {
    Dataset request;
    for (const auto& [labels, samples] : model_) {
      if (roll(4) != 0 || samples.empty() || samples.back().time < now_ - kMostLate) continue;
      const Sample held = samples[samples.size() - 1 - roll(std::min<std::size_t>(samples.size(), 12))];
      // Prometheus sends only what it has kept, so with an upstream there is no conflict.
      if (held.time > now_ - kMostLate)
        request[labels].push_back({held.time, has_upstream() || roll(2) == 0 ? held.value : any_value()});
      const Millis time = std::max(now_ - up_to(kMostLate), kEpoch + kScrape);
      if (!std::ranges::binary_search(samples, time, {}, &Sample::time))
        request[labels].push_back({time, any_value()});
    }
    remember(request);
    deliver(request);
  }

  void change_the_past() {
    const std::string name = one_of({"requests", "level", "dense"});
    const Millis first = kEpoch + up_to(now_ - kEpoch);
    const TimeRange range{first, std::min(first + up_to(30 * kMinute), now_)};
    for (auto& [labels, samples] : model_) {
      if (labels.metric_name() == name && roll(2) == 0)
        std::erase_if(samples, [range](Sample sample) { return range.contains(sample.time); });
    }
    rig_->store.rebuild(whole_metric(name), range);
    ASSERT_TRUE(rig_->manifest.save("").ok());
  }

  void lose_the_stream() {
    for (int scrapes = 0; scrapes < 10; ++scrapes) scrape();
    deliver(scrape());
  }

  void start_store() {
    StoreOptions options = conditions_.options;
    options.folder = folder_->path();
    rig_ = std::make_unique<StoreRig>(plan_number(plan_), kVersion3, options);
    rig_->now = now_;
    rig_->store.set_disk_room(conditions_.disk_room, true);
  }

  void kill() {
    ++kills_;
    const std::map<std::string, Millis> backdatings = rig_->store.backdatings();
    auto left = std::make_unique<ScratchFolder>();
    left->copy_from(folder_->path());
    rig_.reset();
    folder_ = std::move(left);
    start_store();
    rig_->store.restore_backdatings(backdatings);
    const Result<Manifest::Loaded> loaded =
        rig_->manifest.exists() ? rig_->manifest.load("") : Manifest::Loaded();
    ASSERT_TRUE(loaded.ok()) << loaded.error().message;
    for (std::size_t next = loaded->log_segment; !has_upstream() && next < log_.size(); ++next) {
      rig_->now = log_[next].first;
      ASSERT_TRUE(rig_->store.make_room().ok());
      rig_->write(log_[next].second, kAllTime);
    }
    rig_->now = now_;
  }

  void act() {
    const std::uint64_t luck = roll(100);
    if (luck < 70) rig_->store.maintain();
    if (luck < 10 || luck > 96) {
      deliver_late();
    } else if (luck < 25) {
      rig_->store.compact();
    } else if (luck < 31) {
      ASSERT_TRUE(rig_->checkpoint("", static_cast<std::int64_t>(log_.size())).ok());
    } else if (luck < 34) {
      kill();
    } else if (luck < 36) {
      rig_->store.replan(plan_number(++plan_), kVersion3);
    } else if (has_upstream()) {
      act_beside_upstream(luck);
    }
  }

  void act_beside_upstream(std::uint64_t luck) {
    if (luck < 39) return change_the_past();
    if (luck < 41) return lose_the_stream();
    if (luck < 45) {
      ASSERT_TRUE(rig_->manifest.save("").ok());
    } else if (luck < 48) {
      ASSERT_TRUE(!rig_->store.begin_repair({}) || rig_->store.finish_repair(false).ok());
    } else {
      for (std::uint64_t repairs = roll(5); repairs > 0; --repairs)
        rig_->repair(model_, {one_of({5 * kMinute, kHour, kDay}), 1 + roll(3)});
    }
  }

  std::string any_selector() {
    return fmt::format("{}{}", one_of({"requests", "level", "dense"}),
                       one_of({"", "", R"({service="s1"})", R"({pod=~"p1.*|p2"})", R"({zone=""})"}));
  }

  /// Half are whole minutes, which panes serve, and most end near the newest sample.
  TimeRange any_window(TimeRange within, Millis longest) {
    Millis length = 1 + up_to(std::min(longest, within.length() / 2));
    Millis last =
        within.last - up_to(std::min(within.length() / 2, one_of({kMinute, 20 * kMinute, kLength})));
    if (roll(2) == 0) {
      length = std::max(floor_to(length, kMinute), kMinute);
      last = floor_to(last, kMinute);
    }
    return {last - length + 1, last};
  }

  void ask(TimeRange within, bool must_answer) {
    SCOPED_TRACE(fmt::format("after {} s", (now_ - kEpoch) / kSecond));
    ask_query(within, must_answer);
    ask_samples(any_window(within, kHour), must_answer);
    look_up(any_window(within, one_of({kSecond, kMinute, kLength})), must_answer);
  }

  template <typename Outcome>
  bool is_answered(const Outcome& outcome, bool must_answer) {
    EXPECT_TRUE(outcome.ok() || !must_answer) << outcome.error().message;
    answered_ += outcome.ok() ? 1 : 0;
    return outcome.ok();
  }

  void ask_query(TimeRange within, bool must_answer) {
    TimeRange window = any_window(within, one_of({2 * kMinute, 30 * kMinute, kLength}));
    std::string text =
        fmt::format("{}{}[{}ms])",
                    one_of({"rate(", "irate(", "resets(", "changes(", "sum_over_time(", "count_over_time(",
                            "min_over_time(", "max_over_time(", "stddev_over_time(", "last_over_time(",
                            "quantile_over_time(0.9, "}),
                    any_selector(), window.length());
    if (roll(3) == 0) text = fmt::format("sum by (service) ({})", text);
    if (roll(5) == 0) {
      text = one_of(
          {"sum by (service) (rate(requests[5m]))", "level", R"(count by (__name__) ({__name__=~".+"}))"});
      window = {within.last - 6 * kMinute, floor_to(within.last, kMinute)};
    }
    const Millis step = one_of({kScrape, kMinute, 17 * kMinute});
    const Millis earlier_steps = std::clamp<Millis>((window.first - within.first) / step, 0, up_to(12));
    const Grid grid{window.last - earlier_steps * step, step, static_cast<std::size_t>(earlier_steps + 1)};
    const Result<Answer> answer = rig_->ask(text, grid, one_of({0.0, 0.01}));
    if (!is_answered(answer, must_answer)) return;
    EXPECT_TRUE(keeps_its_word(answer, truth(model_, text, grid)))
        << text << " from " << grid.start - kEpoch << " by " << step;
  }

  void ask_samples(TimeRange window, bool must_answer) {
    const std::string text = fmt::format("{}[{}ms]", any_selector(), window.length());
    const Query query{.expr = parsed(text), .grid = {window.last, 1, 1}, .is_instant = true};
    const Result<Answer> answer = evaluate(query, *rig_->store.source(kVersion3), nullptr);
    if (!is_answered(answer, must_answer)) return;
    auto given = answer->sampled.begin();
    for (const auto& [labels, samples] : model_) {
      if (!query.expr->as<RangeSelector>()->selector.matches(labels)) continue;
      SampleBuffer expected;
      for (const Sample sample : samples) {
        if (window.contains(sample.time) && !is_stale(sample.value)) expected.push_back(sample);
      }
      if (expected.size() == 0) continue;
      ASSERT_TRUE(given != answer->sampled.end() && given->labels == labels)
          << text << " lacks " << labels.to_string();
      ASSERT_TRUE(are_same_bits((given++)->samples.span(), expected.span()))
          << text << " of " << labels.to_string();
    }
    EXPECT_TRUE(given == answer->sampled.end()) << text << " has too many series";
  }

  void look_up(TimeRange range, bool must_answer) {
    using enum LookUp::Kind;
    // With an upstream, the newest times are left to it.
    if (must_answer && has_upstream()) range.first = std::min(range.first, now_ - kMostLate - kMinute);
    const std::string text =
        roll(2) == 0 ? any_selector() : one_of({R"({service="s2"})", R"({__name__=~"r.*"})"});
    const LookUp asked{one_of({kLabelNames, kLabelValues, kSeries}),
                       one_of({"pod", "zone", "__name__"}),
                       {parsed(text)->as<VectorSelector>()->selector},
                       range};
    Allowance allowance(SIZE_MAX, nullptr, nullptr);
    Result<LookUpResult> found = rig_->store.look_up(asked, allowance);
    if (found.ok() && !found->gap.empty()) found = Error{ErrorCode::kNotCovered, found->gap};
    if (!is_answered(found, must_answer)) return;
    LookUpResult expected;
    for (const auto& [labels, samples] : model_) {
      const auto first = std::ranges::lower_bound(samples, range.first, {}, &Sample::time);
      if (first == samples.end() || first->time > std::min(range.last, found->complete_until) ||
          !asked.selectors[0].matches(labels))
        continue;
      if (asked.kind == kSeries) expected.series.insert(labels);
      for (const auto& [name, value] : labels.all()) {
        if (asked.kind == kLabelNames) expected.texts.emplace(name);
        if (asked.kind == kLabelValues && name == asked.label) expected.texts.emplace(value);
      }
    }
    EXPECT_EQ(found->texts, expected.texts) << text;
    EXPECT_TRUE(found->series == expected.series) << text;
  }

  const Conditions& conditions_;
  std::mt19937_64 dice_;
  Millis now_ = kEpoch;
  std::array<Pod, kPods> pods_;
  int pods_made_ = 0;
  std::uint64_t plan_ = 0;
  Dataset model_;
  std::vector<std::pair<Millis, Dataset>> log_;
  std::unique_ptr<ScratchFolder> folder_ = std::make_unique<ScratchFolder>();
  std::unique_ptr<StoreRig> rig_;
  int answered_ = 0;
  int kills_ = 0;
};

void play(const Conditions& conditions, std::uint64_t seed) {
  SCOPED_TRACE(fmt::format("seed {}", seed));
  Simulation(conditions, seed).play();
}

class Model : public ::testing::TestWithParam<std::size_t> {};

// --gtest_random_seed=N plays other runs.
TEST_P(Model, AgreesWithTheStore) {
  play(all_conditions()[GetParam()],
       100 * static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed)) + GetParam());
}

INSTANTIATE_TEST_SUITE_P(Store, Model, ::testing::Range<std::size_t>(0, all_conditions().size()),
                         [](const auto& row) { return all_conditions()[row.param].name; });

}  // namespace
}  // namespace sketchcar::testing
