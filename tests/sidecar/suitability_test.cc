// Which upstreams local answers can stand in for.

#include "sidecar/upstream/suitability.h"

#include <map>
#include <optional>
#include <string>

#include "precompute/query_shape.h"
#include "promql/parser/parser.h"
#include "sidecar/http/url.h"
#include "sidecar/trust/forwarding_check.h"
#include "sidecar/trust/shape_trials.h"
#include "sidecar/upstream/feature_flags.h"
#include "sidecar/upstream/remote_stores.h"
#include "tests/sidecar/support.h"

namespace sketchcar {
namespace {

using testing::HasSubstr;

constexpr Millis kNow = 100 * kDay;

/// The `data` of each route under /api/v1/status/, and more that a server may have.
struct Server {
  std::string buildinfo = R"({"version":"3.5.0","revision":"abc"})";
  std::string flags = R"({"storage.tsdb.min-block-duration":"2h"})";
  std::string config = R"({"yaml":"global: {}"})";
  std::string metrics;
  bool has_remote_read = true;

  HttpResponse answer(const HttpRequest& request) const {
    const std::string path(path_of(request.target));
    if (path == "/metrics" && !metrics.empty()) return text_response(200, metrics);
    if (path == "/api/v1/read" && has_remote_read) return wire::samples_reply("");
    std::map<std::string, std::string> routes = {{"/api/v1/status/buildinfo", buildinfo},
                                                 {"/api/v1/status/flags", flags},
                                                 {"/api/v1/status/config", config},
                                                 {"/api/v1/query", "{}"}};
    const std::string& data = routes[path];
    return data.empty() ? text_response(404, "no") : json_response(200, R"({"data":)" + data + "}");
  }
};

struct Judgement {
  PrometheusVersion version;
  ForwardingRules rules;
};

/// With a `version`, the external labels are set too.
Judgement judge(const Server& server, std::optional<PrometheusVersion> version = std::nullopt) {
  Settings settings;
  settings.prometheus_version = version;
  if (version) settings.ingest.external_labels.emplace();
  FakeClient client([&](const HttpRequest& request) { return server.answer(request); });
  const Result<UpstreamFacts> facts = fetch_facts(client, {.version = version.value_or(PrometheusVersion{})});
  if (!facts.ok()) return {.rules = {.why_all = "failed: " + facts.error().message}};
  return {facts->dialect.version,
          forwarding_rules_for(*facts, *fetch_remote_stores(client, *facts), settings, kNow)};
}

ExprPtr parsed(const char* text) { return *parse_query(text); }

TEST(FeatureFlags, OnlyThoseKnownToBeSafeAre) {
  const std::pair<const char*, const char*> cases[] = {
      {"", ""},
      {"exemplar-storage,,xor2-encoding,", ""},
      {"old-ui,use-start-timestamps", "use-start-timestamps"},
      {"created-timestamp-zero-ingestion,old-ui,type-and-unit-labels",
       "created-timestamp-zero-ingestion,type-and-unit-labels"},
      {"promql-delayed-name-removal", "promql-delayed-name-removal"},
      {"old-ui-2,old", "old-ui-2,old"},
  };
  for (const auto& [enabled, unsafe] : cases) EXPECT_EQ(unsafe_features(enabled), unsafe);
  EXPECT_THAT(judge({.flags = R"({"enable-feature":"old-ui,new"})"}).rules.why_all,
              HasSubstr("feature=new,"));
}

TEST(Suitability, AnUnknownMajorVersionIsNotReplacedByTheSetting) {
  for (const std::string version : {"4.0.0", "v10.1.0-rc.0", "1.8.2"}) {
    const Server server{.buildinfo = R"({"version":")" + version + "\"}"};
    EXPECT_THAT(judge(server).rules.why_all, HasSubstr(version));
    EXPECT_THAT(judge(server, {{3, 5}}).rules.why_all, HasSubstr(version));
  }
}

TEST(Suitability, WhatIsNewerThanKnownOrHidesItsFlagsIsAuditedFirst) {
  const std::pair<Server, bool> cases[] = {
      {{}, false},
      {{.buildinfo = R"({"version":"2.55.1"})"}, false},
      {{.buildinfo = R"({"version":"2.56.0"})"}, true},
      {{.buildinfo = R"({"version":"3.14.2"})"}, false},
      {{.buildinfo = R"({"version":"3.15.0"})"}, true},
      {{.flags = ""}, true},
  };
  for (const auto& [server, is_audited_first] : cases) {
    const ForwardingRules rules = judge(server).rules;
    EXPECT_EQ(rules.why_all, "") << server.buildinfo;
    EXPECT_EQ(!rules.why_unaudited.empty(), is_audited_first) << server.buildinfo;
  }
}

TEST(Suitability, AnotherProductsVersionIsNotTakenForPrometheuss) {
  const std::string mimir = R"({"application":"Grafana Mimir","version":"2.14.2","features":{}})";
  const std::pair<Server, const char*> cases[] = {
      {{mimir, "", ""}, "is Grafana Mimir, and names no Prometheus version"},
      {{mimir, "{}", "{}"}, "is Grafana Mimir, and names no Prometheus version"},
      {{R"({"version":"1.19.0","revision":"abc"})", "", ""}, "and names no Prometheus version"},  // Cortex.
  };
  for (const auto& [server, reason] : cases) {
    EXPECT_THAT(judge(server).rules.why_all, HasSubstr(reason));
    const Judgement told = judge(server, {{3, 2}});
    EXPECT_EQ(told.version.to_string(), "3.2") << server.buildinfo;
    EXPECT_EQ(told.rules.why_all, "") << server.buildinfo;
  }
}

TEST(Suitability, NoSettingMakesUpForRemoteRead) {
  const std::pair<Server, const char*> cases[] = {
      {{R"({"version":"2.24.0"})", "", R"({"yaml":""})"}, "is VictoriaMetrics, which has no remote read"},
      {{R"({"version":"0.39.2"})", R"({"query.replica-label":""})", ""},
       "is Thanos Query, which has no remote read"},
      {{R"({"version":"0.39.2"})", "", "", "", false}, "which has no remote read"},
  };
  for (const auto& [server, reason] : cases) {
    EXPECT_THAT(judge(server).rules.why_all, HasSubstr(reason));
    EXPECT_THAT(judge(server, {{3, 5}}).rules.why_all, HasSubstr(reason));
  }
}

TEST(RemoteStores, ReachAsFarAsPrometheusAsksThem) {
  struct Case {
    const char* entry;
    const char* metrics;
    Millis until;
    bool forwards_all;
  };
  const char* const old_block =
      "#\nprometheus_tsdb_blocks_loaded 2\nprometheus_tsdb_lowest_timestamp 8.64e+07\n";
  const Case cases[] = {
      {"{url: a}", old_block, kDay + 4 * kHour, false},
      {"{url: a}", "#\nprometheus_tsdb_blocks_loaded 1\nprometheus_tsdb_lowest_timestamp 8.64e+09\n",
       kNow + 4 * kHour, true},
      {"{url: a}", "#\nprometheus_tsdb_blocks_loaded 0\nprometheus_tsdb_lowest_timestamp 8.64e+07\n",
       kEndOfTime, true},
      {"{url: a}", "", kEndOfTime, true},
      {"{read_recent: true}", old_block, kEndOfTime, true},
      {"{read_recent: true, required_matchers: {team: a}}", old_block, kEndOfTime, false},
      {"{read_recent: true, required_matchers: {__name__: m}}", old_block, kEndOfTime, true},
  };
  for (const auto& [entry, metrics, until, forwards_all] : cases) {
    const ForwardingRules rules =
        judge({.config = fmt::format(R"({{"yaml":"remote_read: [{}]"}})", entry), .metrics = metrics}).rules;
    ASSERT_EQ(rules.remote_stores.size(), 1) << entry;
    EXPECT_EQ(rules.remote_stores[0].until, until) << entry << metrics;
    EXPECT_EQ(!rules.why_all.empty(), forwards_all) << entry << metrics;
  }
}

TEST(RemoteStores, AQueryForWhichOneIsAskedIsForwardedWhole) {
  const ForwardingRules rules{.remote_stores = {{{}, kNow - kHour}, {{{"team", "a"}}, kNow - 30 * kMinute}}};
  const std::pair<const char*, bool> cases[] = {
      {"rate(m[59m])", true},
      {"rate(m[1h])", false},
      {"m offset 54m", true},
      {"m offset 56m", false},
      {"m @ 5", false},
      {"max_over_time(rate(m[30m] @ end())[31m:])", true},
      {"max_over_time(rate(m[30m])[31m:])", false},
      {R"(m{team="a"})", true},
      {R"(rate(m{team="a"}[40m]))", false},
      {R"(rate(m{team=~"a"}[40m]))", true},
      {R"(m{team="a"} / rate(n[40m]))", false},
      {"vector(1)", true},
  };
  for (const auto& [text, is_local] : cases) {
    const QueryParameters asked{.expr = parsed(text), .grid = {.start = kNow, .count = 1}};
    EXPECT_EQ(check_forwarding(rules, asked, {}).ok(), is_local) << text;
  }
}

TEST(ShapeTrials, AShapeIsForwardedUntilAnAuditUnderThatVersionAgrees) {
  const ForwardingRules first{.why_unaudited = "3.8"};
  const ForwardingRules second{.why_unaudited = "3.9"};
  Examination examination{parsed(R"(rate(m{pod="a"}[5m]))")};
  const std::string shape = query_shape(*parsed("rate(m[1h])"));
  ShapeTrials trials;
  EXPECT_TRUE(trials.check({}, shape).ok());
  EXPECT_TRUE(trials.take_turn(first, shape, 0));
  EXPECT_FALSE(trials.take_turn(first, shape, 1));
  EXPECT_TRUE(trials.take_turn(first, shape, ShapeTrials::kTurnInterval));

  trials.note(examination, AuditResult::kUnanswered, 0);
  examination.served = Matrix(1);
  trials.note(examination, AuditResult::kAgreed, 0);
  EXPECT_FALSE(trials.check(first, shape).ok()) << "neither shows anything";
  examination.served->add_row({});
  trials.note(examination, AuditResult::kAgreed, 0);
  EXPECT_TRUE(trials.check(first, shape).ok());
  EXPECT_FALSE(trials.check(first, query_shape(*parsed("irate(m[5m])"))).ok());

  EXPECT_FALSE(trials.check(second, shape).ok());
  EXPECT_TRUE(trials.take_turn(second, shape, kMinute));
  trials.note(examination, AuditResult::kAgreed, kMinute - 1);
  EXPECT_FALSE(trials.check(second, shape).ok()) << "it was asked of the version before";
  trials.note(examination, AuditResult::kAgreed, kMinute);
  EXPECT_TRUE(trials.check(second, shape).ok());
  trials.note(examination, AuditResult::kViolated, kMinute);
  EXPECT_FALSE(trials.check(second, shape).ok());
}

}  // namespace
}  // namespace sketchcar
