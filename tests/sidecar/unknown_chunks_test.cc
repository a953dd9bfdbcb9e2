// What remote_read() does with chunks that it cannot decode, such as XOR2's.

#include <map>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <vector>

#include "sidecar/backfill/remote_read.h"
#include "tests/sidecar/support.h"

namespace sketchcar {
namespace {

using wire::frame;
using wire::kChunkStart;

Selector selector_of_m() { return {{Matcher::equal("__name__", "m")}}; }
constexpr TimeRange kRange{kChunkStart, kChunkStart + 60'000};

std::string series(const char* pod, const std::string& rest) {
  return wire::series({{"__name__", "m"}, {"pod", pod}}, rest);
}

std::string known_chunk() { return wire::chunk(1, wire::xor_chunk()); }

std::string unknown_chunk(int encoding, Millis offset, std::size_t bytes = 1) {
  return wire::field(2, wire::number(1, kChunkStart + offset) + wire::number(3, encoding) +
                            wire::field(4, std::string(bytes, '?')));
}

/// Streams `frames`. As samples, pods a and b each have those of known_chunk(), and one more.
FakeClient upstream_with(const std::string& frames, int& sample_requests) {
  return FakeClient([frames, &sample_requests](const HttpRequest& request) {
    std::string message;
    EXPECT_TRUE(snappy::Uncompress(request.body.data(), request.body.size(), &message));
    if (protozero::pbf_reader(message).next(2)) return wire::streamed_reply(frames);
    ++sample_requests;
    std::string samples;
    for (const Millis offset : {0, 15'000, 30'000, 46'000, 60'000})
      samples += wire::sample(kChunkStart + offset, 1);
    return wire::samples_reply(series("a", samples) + series("b", samples));
  });
}

struct Times final : SeriesSink {
  Status take_samples(const Labels& labels, SampleSpan samples) override {
    for (const Millis time : samples.times)
      seconds[std::string(labels.get("pod"))].push_back((time - kChunkStart) / kSecond);
    return {};
  }
  Status check_still_wanted() override { return {}; }

  std::map<std::string, std::vector<Millis>> seconds;
};

TEST(UnknownChunks, AreFetchedAsSamplesAndNoSampleComesTwice) {
  struct Case {
    const char* why;
    std::string frames_of_b;
    int sample_requests;
  };
  const Case cases[] = {
      {"XOR2 alone", frame(series("b", unknown_chunk(4, 0))), 1},
      {"a type of the future", frame(series("b", unknown_chunk(99, 0))), 1},
      {"after a known chunk", frame(series("b", known_chunk() + unknown_chunk(4, 60'000))), 1},
      {"after a frame that was given",
       frame(series("b", known_chunk())) + frame(series("b", unknown_chunk(4, 60'000))), 1},
      {"before known chunks",
       frame(series("b", unknown_chunk(4, -1) + known_chunk())) + frame(series("b", known_chunk())), 1},
      {"too many for one reply", frame(series("b", unknown_chunk(4, 0, 600'000))), 3},
  };
  for (const auto& [why, frames_of_b, expected_requests] : cases) {
    int sample_requests = 0;
    FakeClient upstream = upstream_with(frame(series("a", known_chunk())) + frames_of_b, sample_requests);
    Times times;
    const Result<ReadMode> read =
        remote_read(upstream, {{selector_of_m()}, kRange}, ReadMode::kChunks, {}, times);
    ASSERT_EQ(message_of(read), "ok") << why;
    EXPECT_EQ(*read, ReadMode::kSamples) << why;
    EXPECT_THAT(times.seconds["a"], testing::ElementsAre(0, 15, 30, 46)) << why;
    EXPECT_THAT(times.seconds["b"], testing::ElementsAre(0, 15, 30, 46, 60)) << why;
    EXPECT_EQ(sample_requests, expected_requests) << why;
  }
}

TEST(UnknownChunks, OneThatOverlapsWhatWasGivenFailsTheRead) {
  int sample_requests = 0;
  FakeClient upstream = upstream_with(
      frame(series("b", known_chunk())) + frame(series("b", unknown_chunk(4, 20'000))), sample_requests);
  Times times;
  const Result<ReadMode> read =
      remote_read(upstream, {{selector_of_m()}, kRange}, ReadMode::kChunks, {}, times);
  ASSERT_FALSE(read.ok());
  EXPECT_EQ(read.error().code, ErrorCode::kUnsupported);
}

}  // namespace
}  // namespace sketchcar
