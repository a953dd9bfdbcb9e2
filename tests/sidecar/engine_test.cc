// The parts of the process together, on a real store, beside a Prometheus that is made up.

#include <atomic>
#include <chrono>
#include <mutex>
#include <protozero/pbf_reader.hpp>
#include <thread>

#include "promql/model/time_text.h"
#include "sidecar/api/api.h"
#include "sidecar/http/url.h"
#include "sidecar/planning/watcher.h"
#include "sidecar/upstream/count_check.h"
#include "tests/sidecar/support.h"

namespace sketchcar {
namespace {

using testing::HasSubstr;
using testing::Not;
using wire::kChunkStart;

constexpr Millis kNow = kChunkStart + 10 * kMinute;

HttpResponse api_data(std::string_view data) {
  return json_response(200, fmt::format(R"({{"status":"success","data":{}}})", data));
}

struct ReadRequest {
  TimeRange range;
  bool accepts_chunks = false;

  static ReadRequest decode(const std::string& body) {
    std::string message;
    EXPECT_TRUE(snappy::Uncompress(body.data(), body.size(), &message));
    ReadRequest read{.range = {0, 0}, .accepts_chunks = protozero::pbf_reader(message).next(2)};
    for (protozero::pbf_reader request(message); request.next(1);) {
      for (protozero::pbf_reader query = request.get_message(); query.next() && query.tag() <= 2;) {
        Millis& bound = query.tag() == 1 ? read.range.first : read.range.last;
        bound = query.get_int64();
      }
    }
    return read;
  }
};

/// What the made-up Prometheus says. Its one series, `m`, holds wire::xor_chunk().
struct Prometheus {
  Result<HttpResponse> answer(const HttpRequest& request) {
    if (is_down) return Error{ErrorCode::kUnavailable, "upstream http://fake is unreachable"};
    const std::string_view path = path_of(request.target);
    if (refusal != 0 && path.starts_with(refused_prefix)) return text_response(refusal, "no");
    if (path == "/api/v1/read") return read(ReadRequest::decode(request.body));
    if (path == "/api/v1/status/buildinfo") return api_data(R"({"version":"2.42.0+ds"})");
    if (path == "/api/v1/status/flags")
      return api_data(fmt::format(R"({{"query.lookback-delta":"4m"{}}})", flags));
    if (path == "/api/v1/status/config") return api_data(fmt::format(R"({{"yaml":"{}"}})", config));
    if (path == "/api/v1/status/runtimeinfo") return api_data(runtime);
    if (path == "/api/v1/label/__name__/values")
      return api_data(request.target.find("match") != std::string::npos ? owners_of_external_labels
                                                                        : R"(["m"])");
    if (Form form;
        form.parse(request.body).ok() && form.get("query").find("count_over_time") != std::string::npos) {
      return api_data(fmt::format(
          R"({{"resultType":"matrix","result":[{{"metric":{{"index":"0"}},"values":[[{},"{}"]]}}]}})",
          form.get("start"), recent_samples));
    }
    forwarded.push_back(request);
    return api_data(R"("from Prometheus")");
  }

  Result<HttpResponse> read(const ReadRequest& request) {
    reads.push_back(request);
    const std::vector<Label> labels = {{"__name__", "m"}, {"site", "eu"}};
    if (!request.accepts_chunks && reads_break_off) return text_response(500, "the query was canceled");
    if (!request.accepts_chunks) {
      return wire::samples_reply(
          wire::series(labels, wire::sample(kChunkStart, 8) + wire::sample(kChunkStart + 1, 0.5)));
    }
    const std::string frame =
        wire::frame(wire::series(labels, wire::chunk(chunk_encoding, wire::xor_chunk())));
    return wire::streamed_reply(frame + (reads_break_off ? "the query was canceled\n" : ""));
  }

  bool is_down = false;
  bool reads_break_off = false;
  int refusal = 0;  ///< A status for the paths that start with the next.
  std::string refused_prefix;
  int chunk_encoding = 1;
  int recent_samples = 0;
  std::string flags;
  std::string config = "global: {external_labels: {site: eu}}";
  std::string runtime = R"({"startTime":"1","lastConfigTime":"1"})";
  std::string owners_of_external_labels = "[]";
  std::vector<HttpRequest> forwarded;
  std::vector<ReadRequest> reads;
};

Settings planning_m() {
  Settings settings;
  settings.storage.retention = kHour;
  settings.queries = {{.expr = "sum_over_time(m[2m])"}};
  return settings;
}

struct Process {
  explicit Process(Settings given = planning_m()) : settings(std::move(given)) {}

  /// Prometheus, locked until the end of the expression.
  std::shared_ptr<Prometheus> prometheus() {
    mutex.lock();
    return {&made_up, [this](Prometheus*) { mutex.unlock(); }};
  }

  /// Backfill has a thread of its own, so this waits for it.
  bool maintain_until(const std::function<bool()>& holds) {
    for (int tries = 0; tries < 6000; ++tries) {
      engine.store().maintain();
      if (holds()) return true;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    return false;
  }

  bool settle() {
    watcher.poll();
    planning.step();
    return maintain_until([this] { return engine.store().status().is_settled; });
  }

  /// Lets three minutes pass, with a sample every 15 seconds.
  void stream() {
    for (const Millis end = now + 3 * kMinute; now < end;) {
      now += 15 * kSecond;
      const std::string series = wire::series({{"__name__", "m"}, {"site", "eu"}}, wire::sample(now, 1));
      ASSERT_EQ(api.handle({"POST", "/api/v1/write", {}, wire::snappy(series)}).status, 204);
      ASSERT_TRUE(settle());
    }
  }

  HttpResponse get(const std::string& target) const { return api.handle({"GET", target}); }
  HttpResponse query(Millis time = kChunkStart + kMinute) const {
    return get("/api/v1/query?query=sum_over_time(m[2m])&time=" + format_seconds(time));
  }
  std::string source_at(Millis time) const { return std::string(query(time).headers.get(kSourceHeader)); }

  std::mutex mutex;
  Prometheus made_up;
  FakeClient client{[this](const HttpRequest& request) { return prometheus()->answer(request); }};
  std::atomic<Millis> now = kNow;
  const Clock clock = [this] { return now.load(); };
  const Settings settings;
  Metrics metrics;
  Engine engine{settings, &client, metrics, clock};
  Planning planning{settings, engine, {&client, &client}, nullptr, clock};
  Proxy proxy{&client, "self"};
  Api api{settings, engine, planning, proxy, metrics, clock};
  UpstreamWatcher watcher{settings, 9095, client, engine, planning, metrics, clock};
  CountCheck count_check{settings, client, engine, metrics};
};

void expect_backfilled(const Process& process) {
  const HttpResponse response = process.query();
  EXPECT_THAT(response.body, HasSubstr(R"([{"metric":{},"value":[1798177380,"8.5"]}])"));
  EXPECT_EQ(response.headers.get(kSourceHeader), "local");
  EXPECT_EQ(response.headers.get("X-Sketchcar-Guarantee"), "relative=0; rank=0; delta=0");
}

TEST(Backfill, StreamsTheNewestStretchFirst) {
  Process process;
  ASSERT_TRUE(process.settle());
  expect_backfilled(process);
  const std::vector<ReadRequest> reads = process.prometheus()->reads;
  ASSERT_GE(reads.size(), 2);
  EXPECT_LT(reads[1].range.last, reads[0].range.first);
  EXPECT_TRUE(reads.back().accepts_chunks);
}

TEST(Backfill, FallsBackToSamplesOnAnUnknownEncoding) {
  Process process;
  process.prometheus()->chunk_encoding = 4;
  ASSERT_TRUE(process.settle());
  expect_backfilled(process);
  EXPECT_FALSE(process.prometheus()->reads.back().accepts_chunks);
}

TEST(Backfill, ForwardsWhileItFailsThenResumesAndCountsNothingTwice) {
  Process process;
  process.prometheus()->reads_break_off = true;
  process.watcher.poll();
  process.planning.step();
  ASSERT_TRUE(process.maintain_until([&] { return process.engine.backfill_progress()->failures > 0; }));
  EXPECT_THAT(process.query().body, HasSubstr("from Prometheus"));
  const std::string status = process.get("/sketchcar/v1/status").body;
  EXPECT_THAT(status, HasSubstr(R"("settled":false)"));
  EXPECT_THAT(status, HasSubstr("the query was canceled"));

  process.prometheus()->reads_break_off = false;
  ASSERT_TRUE(process.settle());
  expect_backfilled(process);
}

TEST(Watcher, NothingIsKeptOrAnsweredUntilUpstreamHasDescribedItself) {
  Process process;
  process.prometheus()->is_down = true;
  process.watcher.poll();
  for (const HttpResponse& response :
       {process.get("/-/ready"), process.query(), process.api.handle({"POST", "/api/v1/write"})}) {
    EXPECT_EQ(response.status, 503);
    EXPECT_THAT(response.body, HasSubstr("http://fake"));
  }
  process.prometheus()->is_down = false;
  process.watcher.poll();
  EXPECT_EQ(process.get("/-/ready").status, 200);
  EXPECT_TRUE(process.engine.setup()->dialect == (Dialect{{2, 42}, 4 * kMinute}));
}

TEST(Watcher, AnUpstreamWithNoQueryApiIsNotReady) {
  Process process;
  process.prometheus()->refusal = 404;
  process.watcher.poll();
  const HttpResponse ready = process.get("/-/ready");
  EXPECT_EQ(ready.status, 503);
  EXPECT_THAT(ready.body, HasSubstr("path prefix"));
}

TEST(Watcher, WhatUpstreamHidesIsNotGuessed) {
  Settings told = planning_m();
  told.prometheus_version = PrometheusVersion{2, 42};
  told.ingest.external_labels = {{{"site", "eu"}}};
  const std::pair<const char*, const char*> cases[] = {
      {"/api/v1/status/buildinfo", "set defaults.prometheus_version"},
      {"/api/v1/status/config", "set ingest.external_labels"},
      {"/api/v1/status/", "set defaults.prometheus_version"},
  };
  for (const auto& [hidden, advice] : cases) {
    Process unaided;
    Process aided(told);
    for (Process* process : {&unaided, &aided}) {
      process->prometheus()->refusal = 404;
      process->prometheus()->refused_prefix = hidden;
      ASSERT_TRUE(process->settle());
    }
    EXPECT_THAT(unaided.query().body, HasSubstr("from Prometheus")) << hidden;
    EXPECT_THAT(unaided.get("/sketchcar/v1/status").body, HasSubstr(advice));
    expect_backfilled(aided);
  }
}

TEST(Watcher, ARestartOrReloadLeavesAHoleUntilItIsRepaired) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"startTime":"1","lastConfigTime":"1"})", "local"},
      {R"({"startTime":"2","lastConfigTime":"1"})", "upstream"},
      {R"({"startTime":"1","lastConfigTime":"2"})", "upstream"},
      {R"({"startTime":"1","lastConfigTime":"1","reloadConfigSuccess":false})", "upstream"},
  };
  for (const auto& [runtime, source] : cases) {
    Process process;
    ASSERT_TRUE(process.settle());
    process.stream();
    const Millis recently = process.now - 45 * kSecond;
    process.prometheus()->reads_break_off = true;
    process.prometheus()->runtime = runtime;
    process.watcher.poll();
    EXPECT_EQ(process.source_at(recently), source) << runtime;
    expect_backfilled(process);

    process.prometheus()->reads_break_off = false;
    ASSERT_TRUE(process.settle());
    EXPECT_EQ(process.source_at(recently), "local") << runtime;
  }
}

TEST(Watcher, AMetricThatTheStreamDistortsIsForwarded) {
  struct Case {
    std::string Prometheus::* part;
    const char* text;
    const char* reason;
  };
  const Case cases[] = {
      {&Prometheus::config, "remote_write: [{write_relabel_configs: [{action: labeldrop}]}]",
       "write_relabel_configs"},
      {&Prometheus::owners_of_external_labels, R"(["m"])", "cannot be told from the external label"},
      {&Prometheus::flags, R"(,"enable-feature":"promql-delayed-name-removal")", "--enable-feature"},
  };
  for (const auto& [part, text, reason] : cases) {
    Process process;
    ASSERT_TRUE(process.settle());
    (*process.prometheus()).*part = text;
    process.prometheus()->runtime = "{}";
    process.now += 10 * kSecond;
    ASSERT_TRUE(process.settle());
    EXPECT_THAT(process.query().body, HasSubstr("from Prometheus")) << text;
    EXPECT_THAT(process.get("/sketchcar/v1/status").body, HasSubstr(reason));
  }
}

TEST(Watcher, OtherExternalLabelsDiscardWhatWasKept) {
  Process process;
  ASSERT_TRUE(process.settle());
  process.prometheus()->config = "global: {}";
  process.prometheus()->runtime = "{}";
  ASSERT_TRUE(process.settle());
  EXPECT_THAT(process.query().body, HasSubstr(R"([{"metric":{"site":"eu"},"value":[1798177380,"8.5"]}])"));
}

TEST(CountCheck, AStretchWhoseCountDiffersBecomesAHole) {
  // The stream has five samples in a minute with both its ends.
  for (const auto& [recent_samples, source] : {std::pair{4, "upstream"}, {5, "local"}, {6, "upstream"}}) {
    Process process;
    ASSERT_TRUE(process.settle());
    process.stream();
    process.prometheus()->reads_break_off = true;
    process.prometheus()->recent_samples = recent_samples;
    process.count_check.poll();
    EXPECT_EQ(process.source_at(process.now - 100 * kSecond), source) << recent_samples;
    EXPECT_THAT(process.get("/metrics").body,
                HasSubstr(recent_samples == 5 ? R"({result="different"} 0)" : R"({result="different"} 1)"));
  }
}

TEST(Planning, WritesAndBackfillStartWithTheFacts) {
  Process process;
  process.watcher.poll();
  EXPECT_EQ(process.api.handle({"POST", "/api/v1/write", {}, wire::snappy("")}).status, 204);
  EXPECT_TRUE(process.engine.backfill_progress());
  EXPECT_THAT(process.get("/sketchcar/v1/status").body, HasSubstr(R"("planning":true)"));

  process.planning.step();
  EXPECT_THAT(process.get("/sketchcar/v1/status").body, HasSubstr(R"("planning":false)"));
}

TEST(Planning, LearnedQueriesComeAndGoBesideTheConfiguredOnes) {
  Process process;
  ASSERT_TRUE(process.settle());
  process.planning.set_learned({{.expr = "sum(n)"}});
  EXPECT_TRUE(process.planning.is_pending());
  process.planning.step();
  EXPECT_EQ(process.engine.setup()->plan.metrics.size(), 2);

  process.planning.set_learned({});
  process.planning.step();
  EXPECT_EQ(process.engine.setup()->plan.metrics.size(), 1);
  expect_backfilled(process);
}

TEST(Routes, OnlyTheReadApiReachesPrometheus) {
  struct Case {
    const char* method;
    const char* target;
    int status;
    const char* forwarded_as = "";
  };
  const Case cases[] = {
      {"GET", "/api/v1/series?match[]=a&match[]=a", 200, "/api/v1/series?match[]=a&match[]=a"},
      {"POST", "//api/v1/./labels", 200, "/api/v1/labels"},
      {"GET", "/api/v1/label/job/values", 200, "/api/v1/label/job/values"},
      {"GET", "/api/v1/query?query=sum(", 200, "/api/v1/query?query=sum("},
      {"GET", "/-/healthy", 200},
      {"DELETE", "/api/v1/series", 405},
      {"GET", "/api/v1/write", 405},
      {"POST", "/-/quit", 404},
      {"PUT", "/-/reload", 404},
      {"POST", "/api/v1/admin/tsdb/delete_series", 404},
      {"POST", "/api/v1/otlp/v1/metrics", 404},
      {"GET", "/debug/pprof/heap", 404},
      {"GET", "/api/v1/status/../admin/tsdb/snapshot", 404},
      {"GET", "/api/v1/status/..%2F..%2F..%2F-%2Fquit", 404},
  };
  Process process;
  for (const auto& [method, target, status, forwarded_as] : cases) {
    EXPECT_EQ(process.api.handle({method, target}).status, status) << target;
    const std::vector<HttpRequest> forwarded = std::exchange(process.prometheus()->forwarded, {});
    EXPECT_EQ(forwarded.empty() ? "" : forwarded[0].target, forwarded_as) << target;
  }
}

TEST(Routes, TheProxyPassesCredentialsAndNoticesALoop) {
  Process process;
  process.api.handle(
      {"GET", "/api/v1/labels", {{"Authorization", "a"}, {"Connection", "X-Hop"}, {"X-Hop", "b"}}});
  const HttpRequest forwarded = process.prometheus()->forwarded.at(0);
  EXPECT_EQ(forwarded.headers.get("Authorization"), "a");
  EXPECT_THAT(forwarded.headers.fields(), Not(testing::Contains(testing::Key("X-Hop"))));
  EXPECT_THAT(process.api.handle(forwarded).body, HasSubstr("leads back to this Sketchcar"));
}

}  // namespace
}  // namespace sketchcar
