#include "precompute/head/open_chunk.h"

#include <gtest/gtest.h>

#include <bit>
#include <limits>
#include <map>
#include <random>

namespace sketchcar {
namespace {

using Random = std::mt19937_64;
using Bits = std::map<Millis, std::uint64_t>;

double next_value(Random& random, double previous) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (random() % 12) {
    case 0: return std::bit_cast<double>(random());
    case 1: return stale_marker();
    case 2: return random() % 2 == 0 ? -0.0 : kInfinity;
    case 3: return static_cast<double>(random() >> random() % 64);
    case 4: return -static_cast<double>(random() % 100'000) / 100;
    case 5: return previous;
    case 6: return 0;
    default: return previous + static_cast<double>(random() % 300);
  }
}

Millis next_interval(Random& random) {
  return random() % 4 != 0 ? 15 * kSecond : 1 + static_cast<Millis>(random() >> (20 + random() % 44));
}

void expect_same(const OpenChunk& chunk, const Bits& model, TimeRange range) {
  SampleBuffer read;
  read.push_back({kStartOfTime, 0});  // What is there must stay.
  const bool may_be_stale = chunk.read(range, read);
  std::size_t at = 1;
  for (auto held = model.lower_bound(range.first); held != model.end() && held->first <= range.last;
       ++held, ++at) {
    ASSERT_LT(at, read.size());
    ASSERT_EQ(read.times()[at], held->first);
    ASSERT_EQ(std::bit_cast<std::uint64_t>(read.values()[at]), held->second);
    ASSERT_TRUE(may_be_stale || !is_stale(read.values()[at]));
  }
  ASSERT_EQ(read.size(), at);
  ASSERT_EQ(read.times()[0], kStartOfTime);
  ASSERT_EQ(chunk.has_sample(range), at > 1);
}

TEST(OpenChunk, KeepsEveryBitThroughAppendsAndInsertions) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    OpenChunk chunk;
    Bits model;
    expect_same(chunk, model, kAllTime);
    Sample last{seed % 4 == 0 ? -kHour : 20'000 * kDay, 0};
    const auto near_a_sample = [&] {
      return std::next(model.begin(), static_cast<int>(random() % model.size()))->first +
             static_cast<Millis>(random() % 3) - 1;
    };
    for (int step = 0; step < 200; ++step) {
      last = {std::max(last.time, chunk.newest()) + next_interval(random), next_value(random, last.value)};
      chunk.append(last);
      model.emplace(last.time, std::bit_cast<std::uint64_t>(last.value));
      if (random() % 10 == 0) {
        SampleBuffer late;
        for (Millis time = near_a_sample(); late.size() < 4; time += next_interval(random)) {
          const double value = next_value(random, last.value);
          late.push_back({time, value});
          model.emplace(time, std::bit_cast<std::uint64_t>(value));
        }
        chunk.insert(late.span());
      }
      ASSERT_EQ(chunk.size(), model.size());
      ASSERT_EQ(chunk.newest(), model.rbegin()->first);
      const Millis first = near_a_sample();
      ASSERT_NO_FATAL_FAILURE(
          expect_same(chunk, model, {first, step % 2 == 0 ? near_a_sample() : first + 1}));
    }
    expect_same(chunk, model, kAllTime);
  }
}

TEST(OpenChunk, ACounterAtAnEvenIntervalTakesFewBytes) {
  constexpr int kSamples = 240;
  OpenChunk chunk;
  for (int i = 0; i < kSamples; ++i) chunk.append({15 * kSecond * i, 1e6 + 37 * i + i % 5});
  EXPECT_LT(chunk.memory_bytes(), 4 * kSamples);
}

}  // namespace
}  // namespace sketchcar
