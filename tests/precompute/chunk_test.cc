#include <fmt/format.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <random>

#include "tests/precompute/encoded_chunk.h"

namespace sketchcar::testing {
namespace {

using Random = std::mt19937_64;
using Limits = std::numeric_limits<double>;

double below(Random& random, std::uint64_t limit) { return static_cast<double>(random() % limit); }

struct ValueShape {
  const char* name;
  double (*next)(Random& random, double previous);
  double bytes_per_sample = 9;  ///< The most that full chunks take at an even interval.
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): stale_marker() only casts bits.
const std::array kOddValues{0.0,
                            -0.0,
                            Limits::infinity(),
                            -Limits::infinity(),
                            Limits::quiet_NaN(),
                            -Limits::quiet_NaN(),
                            stale_marker(),
                            Limits::max(),
                            Limits::lowest(),
                            Limits::denorm_min(),
                            0x1p51,
                            -0x1p51,
                            0x1p53 + 2,
                            0x1p63};

constexpr ValueShape kValueShapes[] = {
    {"constant", [](Random&, double) { return 1.0; }, 0.25},
    {"counter", [](Random& random, double previous) { return previous + below(random, 200); }, 1.5},
    {"counter with resets",
     [](Random& random, double previous) { return random() % 50 == 0 ? 0 : previous + below(random, 200); },
     1.6},
    {"hundredths", [](Random& random, double) { return (below(random, 60'000) - 30'000) / 100; }, 2.3},
    {"billionths", [](Random& random, double) { return below(random, std::uint64_t{1} << 50) / 1e9; }},
    {"eighteen places", [](Random& random, double) { return below(random, 1 << 30) / 1e18; }},
    {"summed hundredths", [](Random& random, double previous) { return previous + below(random, 200) / 100; },
     2.3},
    {"single precision",
     [](Random& random, double) -> double {
       return static_cast<float>(1 + below(random, 1 << 30) * 0x1p-30);
     },
     3.3},
    {"integers of any width",
     [](Random& random, double) { return static_cast<double>(random() >> random() % 64); }},
    {"any bits", [](Random& random, double) { return std::bit_cast<double>(random()); }},
    {"odd values", [](Random& random, double) { return kOddValues[random() % kOddValues.size()]; }},
    {"a few odd values",
     [](Random& random, double) {
       return random() % 20 == 0 ? kOddValues[random() % kOddValues.size()] : below(random, 999) / 10;
     }},
};

/// Each interval is 15s and a random number of up to `jitter_bits` bits.
SampleBuffer make_samples(const ValueShape& shape, std::size_t count, std::uint64_t jitter_bits,
                          Random& random) {
  SampleBuffer samples;
  Sample sample{random() % 4 == 0 ? kStartOfTime : 1'700'000'000'000, 0};
  while (samples.size() < count) {
    sample.value = shape.next(random, sample.value);
    samples.push_back(sample);
    sample.time += 15 * kSecond + static_cast<Millis>(random() % (std::uint64_t{1} << jitter_bits));
  }
  return samples;
}

std::vector<std::pair<Millis, std::uint64_t>> bits_of(SampleSpan samples) {
  std::vector<std::pair<Millis, std::uint64_t>> bits(samples.size());
  for (std::size_t at = 0; at < bits.size(); ++at)
    bits[at] = {samples.times[at], std::bit_cast<std::uint64_t>(samples.values[at])};
  return bits;
}

SampleBuffer decoded(const EncodedChunk& chunk) {
  SampleBuffer samples;
  EXPECT_TRUE(chunk.decode(kAllTime, samples));
  return samples;
}

TEST(Chunk, KeepsEveryBitOfEveryKindOfValueAtEverySize) {
  Random random(1);
  for (const ValueShape& shape : kValueShapes) {
    for (std::size_t round = 0; round < 2 * Chunk::kMaxSamples; ++round) {
      const SampleBuffer buffer = make_samples(shape, 1 + round % Chunk::kMaxSamples, random() % 51, random);
      const SampleSpan samples = buffer.span();
      ASSERT_EQ(bits_of(decoded(EncodedChunk::of(samples)).span()), bits_of(samples))
          << shape.name << ", round " << round;
    }
  }
}

TEST(Chunk, SpansAllOfTime) {
  SampleBuffer samples;
  for (const Millis time : {kStartOfTime, Millis{-1}, Millis{0}, kEndOfTime}) samples.push_back({time, 1});
  EXPECT_EQ(bits_of(decoded(EncodedChunk::of(samples.span())).span()), bits_of(samples.span()));
}

/// Leaves out runs of scrapes, so that a sample's time says little about its place.
SampleBuffer with_gaps(SampleSpan samples, Random& random) {
  SampleBuffer moved;
  Millis missed = 0;
  for (std::size_t at = 0; at < samples.size(); ++at) {
    if (random() % 100 == 0) missed += 15 * kSecond * static_cast<Millis>(random() % 200);
    moved.push_back({samples.times[at] + missed, samples.values[at]});
  }
  return moved;
}

TEST(Chunk, AppendsJustTheRangeAskedFor) {
  Random random(2);
  for (const ValueShape& shape : kValueShapes) {
    for (int round = 0; round < 60; ++round) {
      const std::size_t count = round % 2 == 0 ? Chunk::kMaxSamples : 1 + random() % Chunk::kMaxSamples;
      SampleBuffer samples = make_samples(shape, count, random() % 3 * 7, random);
      if (round % 3 == 0) samples = with_gaps(samples.span(), random);
      const auto chunk = EncodedChunk::of(samples.span());
      const auto near_a_sample = [&] {
        return samples.span().times[random() % count] + static_cast<Millis>(random() % 3) - 1;
      };
      SampleBuffer expected;
      SampleBuffer actual;
      for (int read = 0; read < 30; ++read) {
        const Millis first = near_a_sample();
        const TimeRange range{first, read % 2 == 0 ? near_a_sample() : first + read * 5 * kSecond};
        expected.append(samples.span().within(range));
        ASSERT_TRUE(chunk.decode(range, actual));
      }
      ASSERT_EQ(bits_of(actual.span()), bits_of(expected.span())) << shape.name << ", round " << round;
    }
  }
}

TEST(Chunk, UsualValuesTakeFewBytes) {
  Random random(3);
  for (const ValueShape& shape : kValueShapes) {
    double bytes = 0;
    for (int round = 0; round < 20; ++round) {
      const auto chunk = EncodedChunk::of(make_samples(shape, Chunk::kMaxSamples, 0, random).span());
      bytes += static_cast<double>(chunk.times.size() + chunk.values.size());
    }
    EXPECT_LE(bytes / 20 / Chunk::kMaxSamples, shape.bytes_per_sample) << shape.name;
  }
}

// A chunk has no checksum, so a changed byte may give other samples, but never more of them.
void expect_refused_or_whole(const EncodedChunk& chunk) {
  SampleBuffer samples;
  const bool is_decoded = chunk.decode(kAllTime, samples);
  ASSERT_EQ(samples.size(), is_decoded ? chunk.count : 0);
  samples.clear();
  const bool is_part_decoded =
      chunk.decode({chunk.span.first + chunk.span.length() / 3, chunk.span.last - 1}, samples);
  ASSERT_LE(samples.size(), is_part_decoded ? chunk.count : 0);
}

TEST(Chunk, DamagedBytesAreRefusedOrStillDecoded) {
  Random random(4);
  for (const ValueShape& shape : kValueShapes) {
    for (const std::size_t count : {40, 300}) {
      SCOPED_TRACE(fmt::format("{} samples of {}", count, shape.name));
      const auto whole = EncodedChunk::of(make_samples(shape, count, 6, random).span());
      for (const auto column : {&EncodedChunk::times, &EncodedChunk::values}) {
        for (std::size_t at = 0; at < (whole.*column).size(); ++at) {
          EncodedChunk damaged = whole;
          for (const int flipped : {1, 2, 4, 8, 16, 32, 64, 128, 255}) {
            (damaged.*column)[at] = static_cast<char>((whole.*column)[at] ^ flipped);
            ASSERT_NO_FATAL_FAILURE(expect_refused_or_whole(damaged)) << "byte " << at;
          }
          (damaged.*column).resize(at);
          SampleBuffer samples;
          ASSERT_FALSE(damaged.decode(kAllTime, samples)) << "cut to " << at;
        }
      }
    }
  }
}

}  // namespace
}  // namespace sketchcar::testing
