#include "precompute/samples/sample_log.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace sketchcar {
namespace {

using Samples = std::map<Millis, double>;

SampleBuffer run_of(Millis first, Millis count, double value) {
  SampleBuffer run;
  for (Millis time = first; time < first + count; ++time) run.push_back({time, value});
  return run;
}

Samples read(const SampleLog& log, TimeRange range) {
  SampleBuffer buffer;
  log.read(range, buffer);
  Samples samples;
  for (std::size_t i = 0; i < buffer.size(); ++i) {
    EXPECT_TRUE(i == 0 || buffer.times()[i - 1] < buffer.times()[i]);
    samples[buffer.times()[i]] = buffer.values()[i];
  }
  return samples;
}

/// A log and a map that are changed alike.
struct Twins {
  void append(Millis count, double value) {
    for (Millis i = 0; i < count; ++i) {
      log.append({++end, value});
      map[end] = value;
    }
  }

  void merge(Millis first, Millis count, double value, SampleLog::OnConflict on_conflict) {
    const std::size_t before = map.size();
    for (Millis time = first; time < first + count; ++time) {
      if (on_conflict == SampleLog::OnConflict::kReplace || !map.contains(time)) map[time] = value;
    }
    EXPECT_EQ(log.merge(run_of(first, count, value).span(), on_conflict).added, map.size() - before);
    end = std::max(end, first + count - 1);
  }

  void erase(TimeRange range) {
    log.erase(range);
    map.erase(map.lower_bound(range.first), map.upper_bound(range.last));
  }

  SampleLog log;
  Samples map;
  Millis end = 0;
};

TEST(SampleLog, HoldsWhatAMapHoldsAfterAnyMixOfChanges) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    std::mt19937_64 random(seed);
    const auto below = [&random](Millis limit) { return static_cast<Millis>(random() % limit); };
    Twins twins;
    for (int step = 0; step < 80; ++step) {
      const Millis count = 1 + below(below(3) == 0 ? 900 : 12);
      const Millis first = twins.end + 10 - below(below(2) == 0 ? 1800 : 40);
      switch (below(6)) {
        case 0: twins.merge(first, count, step, SampleLog::OnConflict::kKeepHeld); break;
        case 1: twins.merge(first, count, step, SampleLog::OnConflict::kReplace); break;
        case 2: twins.erase({first, first + count}); break;
        case 3: twins.log.seal(); break;
        default: twins.append(count, step);
      }
      const Samples expected(twins.map.lower_bound(first - 150), twins.map.end());
      ASSERT_EQ(read(twins.log, {first - 150, kEndOfTime}), expected) << "seed " << seed << ", step " << step;
      if (const auto newest = twins.log.newest_sample()) {
        ASSERT_EQ(newest->value, twins.map.at(newest->time)) << "seed " << seed << ", step " << step;
      }
    }
    EXPECT_EQ(read(twins.log, kAllTime), twins.map) << "seed " << seed;
  }
}

TEST(SampleLog, AStreamLeavesFewShortChunksHoweverOftenItIsSealed) {
  for (const Millis between_seals : {1, 7, 50, 333, 5000}) {
    Twins twins;
    while (twins.end < 5000) {
      twins.append(between_seals, 1);
      twins.log.seal();
      const auto is_short = [](const Chunk& chunk) { return chunk.size() < Chunk::kMaxSamples; };
      ASSERT_LE(std::ranges::count_if(twins.log.chunks(), is_short), 8) << between_seals;
    }
    EXPECT_EQ(read(twins.log, kAllTime), twins.map) << between_seals;
  }
}

TEST(SampleLog, RetainKeepsAllThatIsWantedAndLittleBeforeIt) {
  Twins twins;
  twins.append(3000, 1);
  for (Millis first = 1; first < 3000; first += 37) {
    twins.log.retain(TimeSet({first, kEndOfTime}));
    ASSERT_EQ(read(twins.log, {first, kEndOfTime}), Samples(twins.map.find(first), twins.map.end()));
    ASSERT_LT(read(twins.log, {kStartOfTime, first - 1}).size(), 128U) << first;
  }
}

TEST(SampleLog, RetainKeepsLittleAroundAnyWantedRange) {
  for (const TimeRange island : {TimeRange{1, 20}, TimeRange{250, 260}, TimeRange{505, 520}}) {
    Twins twins;
    twins.append(3000, 1);
    const Samples in_island = read(twins.log, island);
    for (Millis first = 600; first < 3000; first += 37) {
      TimeSet keep(island);
      keep.add({first, kEndOfTime});
      twins.log.retain(keep);
      ASSERT_EQ(read(twins.log, island), in_island);
      ASSERT_EQ(read(twins.log, {first, kEndOfTime}), Samples(twins.map.find(first), twins.map.end()));
      for (const Chunk& chunk : twins.log.chunks()) {
        const auto is_unwanted = [&](const auto& one) { return !keep.contains({one.first, one.first}); };
        ASSERT_LT(std::ranges::count_if(read(twins.log, chunk.span()), is_unwanted), 128) << first;
      }
    }
  }
}

TEST(SampleLog, AGapDoesNotLengthenTheTypicalInterval) {
  for (const Millis before_gap : {40, 70, 130, 520}) {
    Twins twins;
    twins.append(before_gap, 1);
    twins.end += 100'000;
    twins.append(40, 1);
    while (twins.map.size() < 1200) {
      ASSERT_EQ(twins.log.typical_interval(), 1) << before_gap << ", " << twins.map.size();
      twins.append(1, 1);
    }
  }
}

TEST(SampleLog, BackfillTakesTheSameMemoryHoweverShortItsNewestStretch) {
  const auto bytes_with = [](Millis newest_count) {
    constexpr Millis kCount = 1000;
    SampleLog log;
    log.merge(run_of(kCount - newest_count, newest_count, 1).span(), SampleLog::OnConflict::kReplace);
    log.merge(run_of(0, kCount - newest_count, 1).span(), SampleLog::OnConflict::kReplace);
    return log.memory_bytes();
  };
  EXPECT_EQ(bytes_with(20), bytes_with(100));
}

}  // namespace
}  // namespace sketchcar
