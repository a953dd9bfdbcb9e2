#include "sidecar/backfill/remote_read.h"

#include "precompute/histogram_components.h"
#include "sidecar/backfill/frame_splitter.h"
#include "sidecar/backfill/xor_chunk.h"
#include "tests/sidecar/support.h"

namespace sketchcar {
namespace {

using testing::HasSubstr;
using wire::chunk;
using wire::field;
using wire::frame;
using wire::kChunkStart;
using Lines = std::vector<std::string>;

std::vector<Sample> since_chunk_start(SampleSpan samples) {
  std::vector<Sample> list(samples.size());
  for (std::size_t i = 0; i < list.size(); ++i) list[i] = {samples.times[i] - kChunkStart, samples.values[i]};
  return list;
}

/// Skips spaces, and pads the last byte with zeros.
std::string from_bits(std::string bits) {
  std::erase(bits, ' ');
  bits.resize((bits.size() + 7) / 8 * 8, '0');
  std::string bytes;
  for (std::size_t at = 0; at < bits.size(); at += 8) {
    bytes += static_cast<char>(std::stoi(bits.substr(at, 8), nullptr, 2));
  }
  return bytes;
}

TEST(XorChunk, DecodesOneFromPrometheus) {
  SampleBuffer samples;
  ASSERT_EQ(message_of(decode_xor_chunk(wire::xor_chunk(), samples)), "ok");
  EXPECT_EQ(describe({}, since_chunk_start(samples.span())), "{} 1@0 2@15000 2@30000 3.5@46000");
}

TEST(XorChunk, DecodesEachWidthOfTimeAndValue) {
  struct Case {
    std::string bits;  // Of a third sample, after zeros at times 0 and 1,000,000.
    Millis time;
    double value;
  };
  const Case cases[] = {
      {"0 0", 2'000'000, 0},
      {fmt::format("10 {:014b} 0", 8192), 2'008'192, 0},
      {fmt::format("10 {:014b} 0", 8193), 2'000'000 - 8191, 0},
      {fmt::format("110 {:017b} 0", 65'536), 2'065'536, 0},
      {fmt::format("1110 {:020b} 0", (1 << 20) - 100'000), 1'900'000, 0},
      {fmt::format("1111 {:064b} 0", 1LL << 40), 2'000'000 + (1LL << 40), 0},
      {"0 11 00001 000001 1", 2'000'000, 2},
      {fmt::format("0 11 00000 000000 {:064b}", std::bit_cast<std::uint64_t>(-0.3)), 2'000'000, -0.3},
  };
  const std::string start = wire::from_hex(
                                "0003"
                                "00"
                                "0000000000000000") +
                            wire::varint(1'000'000);
  for (const auto& [bits, time, value] : cases) {
    SampleBuffer samples;
    const std::string rest = from_bits("0" + bits);
    ASSERT_EQ(message_of(decode_xor_chunk(start + rest, samples)), "ok") << bits;
    ASSERT_EQ(samples.size(), 3) << bits;
    EXPECT_EQ(samples.times()[2], time) << bits;
    EXPECT_EQ(samples.values()[2], value) << bits;
  }
}

TEST(XorChunk, OneThatIsCutShortAppendsNothing) {
  const std::string whole = wire::xor_chunk();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    SampleBuffer samples;
    EXPECT_FALSE(decode_xor_chunk(whole.substr(0, size), samples).ok()) << size;
    EXPECT_EQ(samples.size(), 0) << size;
  }
}

TEST(FrameSplitter, ChecksFramesWithCrc32c) {
  const auto ignore = [](std::string_view) { return Status(); };
  const std::string head = "\x09\xe3\x06\x92\x83";  // The standard check value.
  EXPECT_TRUE(FrameSplitter().feed(head + "123456789", ignore).ok());
  EXPECT_FALSE(FrameSplitter().feed(head + "123456780", ignore).ok());
}

TEST(FrameSplitter, TakesPiecesCutAnywhere) {
  const Lines sent = {"first", "", std::string(300, 'x')};
  const std::string stream = frame(sent[0]) + frame(sent[1]) + frame(sent[2]);
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    Lines received;
    const auto keep = [&](std::string_view message) {
      received.emplace_back(message);
      return Status();
    };
    FrameSplitter splitter;
    ASSERT_TRUE(splitter.feed(stream.substr(0, cut), keep).ok() &&
                splitter.feed(stream.substr(cut), keep).ok());
    ASSERT_TRUE(splitter.finish().ok());
    ASSERT_EQ(received, sent) << cut;
  }
}

struct Notes final : SeriesSink {
  Status take_samples(const Labels& labels, SampleSpan samples) override {
    const std::string text = describe(is_component(labels) ? Labels() : labels, since_chunk_start(samples));
    lines.push_back(is_component(labels) ? std::string(labels.get(kComponentLabel)) + text.substr(2) : text);
    return {};
  }
  Status check_still_wanted() override { return {}; }

  Lines lines;
};

Selector named(const char* metric) { return {{Matcher::equal("__name__", metric)}}; }

Result<ReadMode> read_reply(const Result<HttpResponse>& reply, Notes& notes) {
  FakeClient upstream([&](const HttpRequest&) { return reply; });
  const ReadQuery wanted{{named("m")}, {kChunkStart + 15'000, kChunkStart + 30'000}};
  return remote_read(upstream, wanted, ReadMode::kChunks, {{"site", "eu"}}, notes);
}

std::string series_with(const std::string& rest) {
  return wire::series({{"__name__", "m"}, {"site", "eu"}}, rest);
}

TEST(RemoteRead, GivesTheRangeInOrderWithoutExternalLabels) {
  struct Case {
    const char* why;
    HttpResponse reply;
    ReadMode mode;
    Lines lines;
  };
  const std::string xor_chunk = chunk(1, wire::xor_chunk());
  const Lines both = {R"({__name__="m"} 2@15000 2@30000)"};
  const Case cases[] = {
      {"streamed", wire::streamed_reply(frame(series_with(xor_chunk))), ReadMode::kChunks, both},
      {"overlapping chunks", wire::streamed_reply(frame(series_with(xor_chunk + xor_chunk))),
       ReadMode::kChunks, both},
      {"no series", wire::streamed_reply(""), ReadMode::kChunks, {}},
      {"histogram chunks",
       wire::streamed_reply(frame(series_with(chunk(2, wire::histogram_chunk())))),
       ReadMode::kChunks,
       {R"({__name__="m"} histogram@15000 histogram@30000)", "c0 2@15000 3@30000", "p1 2@15000 3@30000",
        "s0 4@15000 6@30000"}},
      {"chunks of float histograms",
       wire::streamed_reply(frame(series_with(chunk(3, wire::float_histogram_chunk())))),
       ReadMode::kChunks,
       {R"({__name__="m"} histogram@15000 histogram@30000)", "b0 1@15000 1@30000", "b1 2.5@15000 2.5@30000",
        "c0 1@15000 1.5@30000", "p1 1@15000 1.5@30000", "s0 2@15000 3@30000"}},
      {"a server that cannot stream",
       wire::samples_reply(
           series_with(wire::sample(kChunkStart, 1) + wire::sample(kChunkStart + 20'000, stale_marker()))),
       ReadMode::kSamples,
       {R"({__name__="m"} stale@20000)"}},
      {"histogram samples",
       wire::samples_reply(series_with(wire::histogram(kChunkStart + 20'000, {3, 0, 1}))),
       ReadMode::kSamples,
       {R"({__name__="m"} histogram@20000)", "c0 4@20000", "p1 3@20000", "p3 1@20000"}},
  };
  for (const auto& [why, reply, mode, lines] : cases) {
    Notes notes;
    const Result<ReadMode> read = read_reply(reply, notes);
    ASSERT_EQ(message_of(read), "ok") << why;
    EXPECT_EQ(*read, mode) << why;
    EXPECT_THAT(notes.lines, testing::UnorderedElementsAreArray(lines)) << why;
  }
}

TEST(RemoteRead, NeverMistakesAFailureForTheEndOfTheData) {
  const std::string good = frame(series_with(chunk(1, wire::xor_chunk())));
  const std::pair<Result<HttpResponse>, const char*> cases[] = {
      {Error{ErrorCode::kUnavailable, "cannot connect"}, "cannot connect"},
      {text_response(500, "out of memory"), "status 500: out of memory"},
      {HttpResponse{200, {{"Content-Type", "text/html"}}, "Log in"}, "text/html"},
      {wire::streamed_reply(good + "query was canceled\n"), "broke off with \"query was canceled\""},
      {wire::streamed_reply(good.substr(0, good.size() - 1)), "middle of a frame"},
      {wire::streamed_reply(good.substr(0, good.size() - 1) + "?"), "checksum"},
      {wire::streamed_reply(wire::varint(1ULL << 40)), "too long"},
      {wire::streamed_reply(frame(series_with(chunk(4, "?")))), "unknown encoding when asked for samples"},
      {wire::streamed_reply(frame("\x0a\x7f")), "cut short"},
      {HttpResponse{200, {{"Content-Type", "application/x-protobuf"}}, wire::snappy("")},
       "one result for each query"},
  };
  for (const auto& [reply, cause] : cases) {
    Notes notes;
    EXPECT_THAT(message_of(read_reply(reply, notes)), HasSubstr(cause));
  }
}

TEST(RemoteRead, AsksForEachSelectorWithoutHints) {
  const auto query = [](int type, const char* name, const char* value) {
    const std::string matcher = wire::number(1, type) + field(2, name) + field(3, value);
    return field(1, wire::number(1, 5) + wire::number(2, 9) + field(3, matcher));
  };
  std::string body;
  FakeClient upstream([&](const HttpRequest& request) {
    body = request.body;
    return wire::streamed_reply("");
  });
  Notes notes;
  const Selector negated{{*Matcher::create("job", MatchType::kNotRegex, "b.*", {})}};
  ASSERT_TRUE(remote_read(upstream, {{named("a"), negated}, {5, 9}}, ReadMode::kChunks, {}, notes).ok());
  EXPECT_EQ(body, wire::snappy(query(0, "__name__", "a") + query(3, "job", "b.*") +
                               field(2, wire::from_hex("0100"))));
}

}  // namespace
}  // namespace sketchcar
