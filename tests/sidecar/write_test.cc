#include <zstd.h>

#include <cstdlib>
#include <limits>

#include "sidecar/write/receiver.h"
#include "tests/sidecar/support.h"

namespace {
thread_local std::size_t allocations = 0;
}

// A sanitizer has its own of each form, so every one whose blocks reach this delete must be replaced.
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(std::max<std::size_t>(size, 1));
}
void* operator new(std::size_t size) {
  if (void* block = operator new(size, std::nothrow)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }

namespace sketchcar {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using wire::field;
using wire::sample;
using wire::series;
using Lines = std::vector<std::string>;

constexpr Label kUp{"__name__", "up"};
constexpr const char* kV2Type = "application/x-protobuf;proto=io.prometheus.write.v2.Request";

HttpRequest post(Headers headers, std::string body) {
  return {"POST", "/api/v1/write", std::move(headers), std::move(body)};
}

HttpRequest v1(const std::string& message) {
  return post({{"Content-Type", "application/x-protobuf"}, {"Content-Encoding", "snappy"}},
              wire::snappy(message));
}

HttpRequest v2(const std::string& message) {
  return post({{"Content-Type", kV2Type}}, wire::snappy(message));
}

HttpRequest zstd(const std::string& message, bool declares_size = true) {
  std::string body(ZSTD_compressBound(message.size()), '\0');
  ZSTD_CCtx* context = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(context, ZSTD_c_contentSizeFlag, declares_size ? 1 : 0);
  body.resize(ZSTD_compress2(context, body.data(), body.size(), message.data(), message.size()));
  ZSTD_freeCCtx(context);
  return post({{"Content-Encoding", "zstd"}}, body);
}

std::string symbols(const Lines& texts) {
  std::string bytes = field(4, "");
  for (const std::string& text : texts) bytes += field(4, text);
  return bytes;
}

std::string v2_series(const std::vector<int>& references, const std::string& rest) {
  std::string packed;
  for (const int reference : references) packed += wire::varint(reference);
  return field(5, field(1, packed) + rest);
}

/// A receiver in front of a store that only takes notes.
struct Recorder {
  WriteOutcome apply(const WriteBatch& batch) {
    WriteOutcome outcome;
    for (const WriteBatch::Entry& entry : batch.entries) {
      const Result<Labels> labels = batch.labels_of(entry);
      if (!labels.ok()) {
        outcome.drop(DropReason::kInvalidLabels, entry.sample_count);
        outcome.first_invalid = labels.error().message;
        continue;
      }
      EXPECT_EQ(entry.metric_name, labels->metric_name());
      const auto first = batch.samples.begin() + entry.first_sample;
      kept.push_back(describe(*labels, {first, first + entry.sample_count}));
      keys.push_back(entry.key);
    }
    return outcome;
  }

  Lines kept;
  std::vector<SeriesKey> keys;
  WriteReceiver receiver{{.max_body_bytes = 1000, .max_decoded_bytes = 10'000},
                         [this](const WriteBatch& batch) { return apply(batch); }};
};

TEST(WriteReceiver, TakesWhatSendersSend) {
  struct Case {
    const char* why;
    HttpRequest request;
    Lines kept;
  };
  const std::string one = series({kUp}, sample(10, 1));
  const Lines just_one = {R"({__name__="up"} 1@10)"};
  const std::string long_value(200, 'x');
  const Case cases[] = {
      {"1.0",
       v1(one + series({kUp, {"a", "b"}}, sample(10, 2) + sample(20, -0.5))),
       {just_one[0], R"({__name__="up", a="b"} 2@10 -0.5@20)"}},
      {"no headers", post({}, wire::snappy(one)), just_one},
      {"a quoted message name",
       post({{"Content-Type", R"(Application/X-Protobuf; proto="prometheus.WriteRequest")"}},
            wire::snappy(one)),
       just_one},
      {"zstd", zstd(one), just_one},
      {"zstd of undeclared size", zstd(one + field(9, std::string(5000, 'x')), false), just_one},
      {"an omitted zero",
       v1(series({kUp}, sample(10, 0) + sample(20, -0.0))),
       {R"({__name__="up"} 0@10 -0@20)"}},
      {"only one NaN is stale",
       v1(series({kUp}, sample(10, stale_marker()) + sample(20, std::numeric_limits<double>::quiet_NaN()))),
       {R"({__name__="up"} stale@10 nan@20)"}},
      {"unsorted labels",
       v1(series({{"b", "2"}, kUp, {"A", "1"}}, sample(10, 1))),
       {R"({A="1", __name__="up", b="2"} 1@10)"}},
      {"an empty value", v1(series({kUp, {"a", ""}}, sample(10, 1))), just_one},
      {"a long label",
       v1(series({kUp, {"a", long_value}}, sample(10, 1))),
       {R"({__name__="up", a=")" + long_value + R"("} 1@10)"}},
      {"labels after samples", v1(field(1, sample(10, 1) + wire::labels({kUp}))), just_one},
      {"a native histogram",
       v1(series({kUp}, wire::histogram(10, {1, 2}))),
       {R"({__name__="up"} histogram@10)"}},
      {"only exemplars", v1(series({kUp}, field(3, ""))), {}},
      {"only metadata", v1(field(3, field(2, "up") + field(4, "Help."))), {}},
      {"nothing", v1(""), {}},
      {"2.0",
       v2(symbols({"__name__", "up", "a"}) + v2_series({1, 2, 3, 2}, sample(10, stale_marker()))),
       {R"({__name__="up", a="up"} stale@10)"}},
      {"2.0, symbols last", v2(v2_series({1, 2}, sample(10, 1)) + symbols({"__name__", "up"})), just_one},
      {"2.0, a value that is __name__",
       v2(symbols({"__name__", "up", "A"}) + v2_series({3, 1, 1, 2}, sample(10, 1))),
       {R"({A="__name__", __name__="up"} 1@10)"}},
      {"2.0, only metadata", v2(symbols({"__name__", "up"}) + v2_series({1, 2}, field(5, ""))), {}},
  };
  for (const auto& [why, request, kept] : cases) {
    Recorder recorder;
    const HttpResponse response = recorder.receiver.receive(request);
    EXPECT_EQ(response.status, 204) << why << ": " << response.body;
    EXPECT_EQ(recorder.kept, kept) << why;
  }
}

TEST(WriteReceiver, RefusesABadRequestWholeAndSaysWhy) {
  struct Case {
    HttpRequest request;
    int status;
    const char* cause;
  };
  const std::string good = series({kUp}, sample(10, 1));
  const std::string good_v2 = symbols({"__name__", "up"}) + v2_series({1, 2}, sample(10, 1));
  const std::string huge = good + field(9, std::string(10'000, 'x'));
  const Case cases[] = {
      {post({}, "\x20 not snappy"), 400, "snappy"},
      {post({{"Content-Encoding", "zstd"}}, wire::snappy(good)), 400, "zstd"},
      {v1(good + good.substr(0, good.size() - 2)), 400, "cut short"},
      {v1(good + "\x0f"), 400, "not Protobuf"},
      {v1(good + series({kUp}, wire::number(2, 5))), 400, "wrong wire type"},
      {v1(good_v2), 400, "looks like version 2.0"},
      {v2(good), 400, "looks like version 1.0"},
      {v2(good_v2 + v2_series({1, 3}, sample(10, 1))), 400, "past the last symbol"},
      {v2(good_v2 + v2_series({1}, sample(10, 1))), 400, "no value"},
      {post({}, std::string(1001, 'x')), 413, "1000"},
      {post({}, wire::varint(3U << 30) + "x"), 413, "10000"},
      {v1(huge), 413, "limits.max_decoded_bytes, which is 10000"},
      {zstd(huge), 413, "10000"},
      {zstd(huge, false), 413, "10000"},
      {post({{"Content-Encoding", "gzip"}}, good), 415, "gzip"},
      {post({{"Content-Type", "application/json"}}, good), 415, "application/json"},
      {post({{"Content-Type", "application/x-protobuf;proto=v3.Request"}}, good), 415, "v3.Request"},
  };
  for (const auto& [request, status, cause] : cases) {
    Recorder recorder;
    const HttpResponse response = recorder.receiver.receive(request);
    EXPECT_EQ(response.status, status) << cause;
    EXPECT_THAT(response.body, HasSubstr(cause));
    EXPECT_EQ(recorder.kept, Lines()) << cause;
  }
}

TEST(WriteReceiver, ABadSeriesDoesNotCostTheGoodOnes) {
  const std::pair<std::vector<Label>, const char*> cases[] = {
      {{kUp, {"a", "1"}, {"b", "1"}, {"a", "2"}}, "\"a\" appears twice"},
      {{kUp, {"", "1"}}, "name is empty"},
      {{kUp, {"a", "\xff"}}, "UTF-8"},
      {{kUp, {"\xed\xa0\x80", "1"}}, "UTF-8"},
  };
  for (const auto& [labels, cause] : cases) {
    Recorder recorder;
    const HttpResponse response = recorder.receiver.receive(
        v1(series({kUp}, sample(10, 1)) + series(labels, sample(10, 2)) + series({kUp}, sample(20, 3))));
    EXPECT_EQ(response.status, 400) << cause;
    EXPECT_THAT(response.body, HasSubstr(cause));
    EXPECT_THAT(recorder.kept, ElementsAre(R"({__name__="up"} 1@10)", R"({__name__="up"} 3@20)"));
  }
}

TEST(WriteReceiver, NamesTheFaultOfAMalformedHistogram) {
  using wire::number;
  const std::string custom = number(4, 105);  // The schema -53.
  const auto bound = [](double value) {
    return field(16, std::string_view(reinterpret_cast<const char*>(&value), sizeof value));
  };
  const std::pair<std::string, const char*> cases[] = {
      {number(1, 4), "has the count 4, but 3 observations"},
      {number(4, 18), "has the schema 9"},
      {field(11, number(2, 1)), "fewer positive buckets than its spans need"},
      {field(12, wire::varint(0)), "more positive buckets than its spans hold"},
      {field(11, number(1, 1) + number(2, 1)) + field(12, wire::varint(0)), "spans that overlap"},
      {field(8, number(2, 1)) + field(9, wire::varint(1)), "a bucket with a negative count"},
      {bound(1), "both an exponential schema and custom bounds"},
      {custom + bound(2) + bound(1), "do not rise"},
      {custom, "custom buckets but no bounds"},
      {custom + bound(1), "for which there is no bound"},
      {custom + bound(1) + bound(2) + number(6, 1), "a zero bucket"},
  };
  for (const auto& [overrides, fault] : cases) {
    std::string malformation;
    std::size_t samples = 0;
    WriteReceiver receiver({}, [&](const WriteBatch& batch) {
      malformation = batch.first_malformation;
      samples = batch.samples.size();
      return WriteOutcome();
    });
    receiver.receive(v1(series({kUp}, wire::histogram(10, {1, 2}, overrides) + wire::histogram(20, {1}))));
    EXPECT_THAT(malformation, HasSubstr(fault));
    EXPECT_EQ(samples, 1) << fault;
  }
}

TEST(WriteReceiver, TellsOnlyAVersion2SenderWhatWasWritten) {
  const auto counts = [](const HttpRequest& request) {
    const Headers headers = Recorder().receiver.receive(request).headers;
    return fmt::format("{},{},{}", headers.get("X-Prometheus-Remote-Write-Samples-Written"),
                       headers.get("X-Prometheus-Remote-Write-Histograms-Written"),
                       headers.get("X-Prometheus-Remote-Write-Exemplars-Written"));
  };
  const std::string good =
      symbols({"__name__", "up"}) + v2_series({1, 2}, sample(1, 1) + sample(2, 1) + field(4, ""));
  EXPECT_EQ(counts(v2(good + v2_series({1, 2}, field(3, "")))), "2,1,1");
  EXPECT_EQ(counts(v2(good + v2_series({1, 2, 1, 2}, sample(1, 1)))), "2,0,1");
  EXPECT_EQ(counts(v2(good + "\x0f")), "0,0,0");
  EXPECT_EQ(counts(v1(series({kUp}, sample(1, 1)))), ",,");
}

TEST(WriteReceiver, AKeyFollowsTheLabelsAndNothingElse) {
  Recorder recorder;
  for (const HttpRequest& request : {
           v1(series({kUp, {"a", "1"}}, sample(1, 1))),
           v1(field(1, wire::labels({kUp}) + sample(2, 2) + wire::labels({{"a", "1"}}))),
           v1(series({kUp, {"a", "2"}}, sample(1, 1))),
           v2(symbols({"__name__", "up"}) + v2_series({1, 2}, sample(1, 1))),
           v2(symbols({"up", "__name__"}) + v2_series({2, 1}, sample(2, 2))),
           v2(symbols({"__name__", "down"}) + v2_series({1, 2}, sample(1, 1))),
       }) {
    ASSERT_EQ(recorder.receiver.receive(request).status, 204);
  }
  for (const std::size_t first : {0, 3}) {
    EXPECT_TRUE(recorder.keys.at(first) == recorder.keys.at(first + 1));
    EXPECT_FALSE(recorder.keys.at(first) == recorder.keys.at(first + 2));
  }
}

TEST(WriteReceiver, StripsAnExternalLabelOnlyWhereItsValueMatches) {
  Recorder recorder;
  const HttpRequest request = v1(series({kUp, {"site", "eu"}}, sample(1, 1)));
  for (const char* site : {"eu", "us"}) {
    recorder.receiver.set_external_labels({{"site", site}});
    ASSERT_EQ(recorder.receiver.receive(request).status, 204);
  }
  EXPECT_THAT(recorder.kept, ElementsAre(R"({__name__="up"} 1@1)", R"({__name__="up", site="eu"} 1@1)"));
  EXPECT_FALSE(recorder.keys.at(0) == recorder.keys.at(1));
}

TEST(WriteReceiver, OverloadGivesAStatusThatSendersRetry) {
  const HttpRequest request = v1(series({kUp}, sample(1, 1)));
  std::vector<int> statuses_meanwhile;
  WriteReceiver receiver({.max_concurrent_writes = 1}, [&](const WriteBatch&) {
    const HttpResponse refusal = receiver.receive(request);
    statuses_meanwhile.push_back(refusal.status);
    EXPECT_THAT(refusal.body, HasSubstr("limits.max_concurrent_writes"));
    return WriteOutcome();
  });
  EXPECT_EQ(receiver.receive(request).status, 204);
  EXPECT_EQ(receiver.receive(request).status, 204);
  EXPECT_THAT(statuses_meanwhile, ElementsAre(503, 503));
}

TEST(WriteReceiver, KeepsABufferOnlyIfTheMemoryLimitHasRoomForIt) {
  const std::string pad(3 * kMebibyte, 'x');
  const HttpRequest request = v1(series({kUp, {"pad", pad}}, sample(1, 1)));
  const auto allocations_when_warm = [&](std::size_t limit) {
    WriteReceiver receiver({}, [](const WriteBatch&) { return WriteOutcome(); },
                           {.memory_limit_bytes = limit});
    EXPECT_EQ(receiver.receive(request).status, 204);
    const std::size_t before = allocations;
    receiver.receive(request);
    return allocations - before;
  };
  EXPECT_GT(allocations_when_warm(64 * kMebibyte), allocations_when_warm(1024 * kMebibyte));
}

TEST(WriteReceiver, AllocatesNothingPerSample) {
  const auto allocations_for = [](int count, bool is_v2) {
    std::string message = is_v2 ? symbols({"__name__", "up"}) : "";
    for (int i = 0; i < count; ++i)
      message += is_v2 ? v2_series({1, 2}, sample(i, i)) : series({kUp}, sample(i, i));
    const HttpRequest request = is_v2 ? v2(message) : v1(message);
    WriteReceiver receiver({}, [count](const WriteBatch& batch) {
      EXPECT_EQ(batch.samples.size(), count);
      return WriteOutcome();
    });
    const std::size_t cold = allocations;
    receiver.receive(request);
    const std::size_t warm = allocations;
    receiver.receive(request);
    const std::size_t end = allocations;
    EXPECT_GT(warm - cold, end - warm) << "the first request grows the buffers";
    return end - warm;
  };
  for (const bool is_v2 : {false, true}) EXPECT_EQ(allocations_for(2000, is_v2), allocations_for(1, is_v2));
}

}  // namespace
}  // namespace sketchcar
