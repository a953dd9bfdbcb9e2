#include "config/load.h"

#include <gmock/gmock.h>

#include "config/text_file.h"
#include "config/values.h"

namespace sketchcar {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;

Settings parsed(std::string_view yaml) {
  Result<Settings> settings = parse_settings(yaml, "f.yml");
  EXPECT_TRUE(settings.ok()) << yaml << '\n' << settings.error().message;
  return settings.ok() ? *std::move(settings) : Settings();
}

template <typename T>
std::string refusal(const Result<T>& result) {
  if (result.ok()) return "accepted";
  EXPECT_EQ(result.error().code, ErrorCode::kInvalidConfig);
  return result.error().message;
}

std::string as_utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes +=
        {static_cast<char>(big_endian ? unit >> 8 : unit), static_cast<char>(big_endian ? unit : unit >> 8)};
  }
  return bytes;
}

TEST(Settings, EveryKeyReachesItsField) {
  const Settings settings = parsed(R"(
listen: "[::1]:80"
log_level: WARN
upstream: {url: "HTTPS://prometheus/prefix/", timeout: 1s}
storage: {path: /var/Data, retention: 2s, sample_retention: 3s, memory_limit: 4MiB}
ingest: {allowed_lateness: 5s, tail_limit: 6s, silence_limit: 7s, external_labels: {Zone: 010}}
backfill: {samples_per_request: 8, max_load: 9%}
limits: {max_body_bytes: 10, max_decoded_bytes: 11, max_concurrent_writes: 12, max_points: 13, query_timeout: 14s}
defaults: {accuracy_sla: 0.15, rank_sla: 0.16, delta: 0.17, step: 18s, window: 19s, prometheus_version: 3.10}
)");
  EXPECT_EQ(settings.listen.host, "::1");
  EXPECT_EQ(settings.listen.port, 80);
  EXPECT_EQ(settings.log_level, "warning");
  EXPECT_EQ(settings.upstream.value().url, "https://prometheus/prefix");
  EXPECT_EQ(settings.storage.path, "/var/Data");
  EXPECT_THAT(settings.ingest.external_labels.value(), ElementsAre(Pair("Zone", "010")));
  EXPECT_EQ(settings.backfill.max_load, 0.09);
  EXPECT_EQ(settings.defaults.target, (AccuracyTarget{0.15, 0.16, 0.17}));
  EXPECT_EQ(settings.prometheus_version, (PrometheusVersion{3, 10}));
  const IngestSettings& ingest = settings.ingest;
  const LimitSettings& limits = settings.limits;
  EXPECT_THAT((std::vector<Millis>{settings.upstream->timeout, settings.storage.planned_history(),
                                   settings.storage.sample_retention.get().value(), ingest.allowed_lateness,
                                   ingest.tail_limit, ingest.silence_limit, limits.query_timeout,
                                   settings.defaults.step, settings.defaults.window.value()}),
              ElementsAre(1000, 2000, 3000, 5000, 6000, 7000, 14'000, 18'000, 19'000));
  EXPECT_THAT(
      (std::vector<std::size_t>{settings.storage.memory_limit_bytes,
                                settings.backfill.samples_per_request.value(), limits.max_body_bytes,
                                limits.max_decoded_bytes, limits.max_concurrent_writes, limits.max_points}),
      ElementsAre(4 * kMebibyte, 8, 10, 11, 12, 13));
}

TEST(Settings, WhatIsEmptyKeepsItsDefault) {
  for (const char* yaml : {"", "\xEF\xBB\xBF", "\xFF\xFE", "#", "# nothing", "---\n...\n", "{}", "null",
                           "queries: []", "queries:\n-\n", "upstream:\nstorage: ~\nqueries:\n",
                           "upstream: {url: null}\nstorage:\n  retention:\n"}) {
    const Settings settings = parsed(yaml);
    EXPECT_FALSE(settings.upstream || settings.ingest.external_labels || settings.prometheus_version) << yaml;
    EXPECT_EQ(settings.storage.planned_history(), kDay) << yaml;
    EXPECT_TRUE(settings.queries.empty()) << yaml;
  }
  EXPECT_TRUE(parsed("ingest: {external_labels: {}}").ingest.external_labels.value().empty());
  EXPECT_TRUE(parsed("ingest: {replica_labels: []}").ingest.replica_labels.empty());
  EXPECT_THAT(parsed("ingest: {replica_labels: [copy, half]}").ingest.replica_labels,
              ElementsAre("copy", "half"));
}

TEST(Settings, QueriesOverrideDefaultsWhereverThoseStand) {
  const Settings settings = parsed(R"(queries:
  - a
  - {expr: b, accuracy_sla: Exact, window: AUTO}
  - {expr: c, accuracy_sla: 0, step: 1m}
defaults: {accuracy_sla: 2%, rank_sla: 0.03, window: 1h})");
  ASSERT_EQ(settings.queries.size(), 3);
  EXPECT_EQ(settings.queries[0].options.target, (AccuracyTarget{0.02, 0.03, 0.01}));
  EXPECT_EQ(settings.queries[0].options.window, kHour);
  EXPECT_TRUE(settings.queries[1].options.target.is_exact());
  EXPECT_EQ(settings.queries[1].options.window, std::nullopt);
  EXPECT_EQ(settings.queries[2].options.target.relative, AccuracyTarget::kUnconstrained);
  EXPECT_EQ(settings.queries[2].options.step, kMinute);
  EXPECT_EQ(settings.queries[2].origin, "f.yml:4");
}

TEST(Settings, WhatGuidesTheOptimizer) {
  const Settings settings = parsed(R"(
profiling: {max_concurrent_queries: 1, max_samples: 2, timeout: 3s, max_wait: 4s, interval: 5s}
defaults: {family: KLL}
queries:
  - a
  - {expr: b, family: auto}
  - {expr: c, family: count_sketch, hints: {groups: 5, l1: 1e3, l2: "600.5", smallest: -1}})");
  EXPECT_TRUE(settings.profiling == (ProfilingSettings{1, 2, 3000, 4000, 5000}));
  EXPECT_EQ(settings.queries.at(0).options.family, Family::kKll);
  EXPECT_EQ(settings.queries.at(0).hints.groups, std::nullopt);
  EXPECT_EQ(settings.queries.at(1).options.family, std::nullopt);
  EXPECT_EQ(settings.queries.at(2).options.family, Family::kCountSketch);
  const Hints& hints = settings.queries.at(2).hints;
  EXPECT_THAT((std::vector{hints.groups, hints.l1, hints.l2, hints.smallest}),
              ElementsAre(5, 1000, 600.5, -1));
}

TEST(Settings, FilesReadTheSameHoweverTheyWereSaved) {
  constexpr std::u16string_view kWide = u"\uFEFFqueries:\r\n- expr: up{a=\"é😀\"}\r\n  step: 1m\r\n";
  const std::string files[] = {
      "queries:\n- expr: up{a=\"é😀\"}\n  step: 1m",
      "\xEF\xBB\xBFqueries:\r\n- expr: up{a=\"é😀\"}\r\n  step: 1m\r\n\x1A",
      "queries:\r- expr: up{a=\"é😀\"}\r  step: 1m\r",
      as_utf16(kWide, false),
      as_utf16(kWide, true),
      as_utf16(kWide.substr(1), false),
      as_utf16(kWide.substr(1), true),
      as_utf16(u"#\u0416\n" + std::u16string(kWide.substr(1)), false),
      as_utf16(u"#\u4E00\n" + std::u16string(kWide.substr(1)), true),
      "---\n# header\n---\nqueries:\n- expr: >-\n    up{a=\"é😀\"}\n  step: ' 60 S '\n---\n",
      "queries:\t\n\t\n- expr:\tup{a=\"é😀\"}\t\n  step: 1m\t# usual\n",
      "{\n\t\"queries\":[\n\t\t{\"expr\":\"up{a=\\\"é😀\\\"}\",\"step\":\"1m\"}\n\t]\n}",
      R"({"queries": [{"expr": "up{a=\"\u00e9\ud83d\ude00\"}", "step": "1m"}]})",
      R"({"queries": [{"expr": "up{a=\"\u00e9\ud83d\ude00\"}", "step": "1m"},]})",
      "x-a: &a {step: 1m, expr: no}\nx-b: &b {step: 2m}\nqueries:\n- expr: up{a=\"é😀\"}\n  <<: [*a, *b]",
  };
  for (const std::string& file : files) {
    const Settings settings = parsed(file);
    ASSERT_EQ(settings.queries.size(), 1) << file;
    EXPECT_EQ(settings.queries[0].expr, "up{a=\"é😀\"}") << file;
    EXPECT_EQ(settings.queries[0].options.step, kMinute) << file;
  }
}

TEST(Settings, ErrorsNameTheLineTheCauseAndTheFix) {
  struct Case {
    std::string yaml;
    int line;
    const char* message;
  };
  const Case cases[] = {
      {"storage:\n  retension: 1h", 2, "unknown key \"storage.retension\"; did you mean retention?"},
      {"defaults:\n  family: tdigest", 2, "is not one of auto, exact, ddsketch, kll, cms, count_sketch, hll"},
      {"queries:\n- expr: a\n  hints: {l1: 0}", 3, "leave out a statistic that is not known"},
      {"queries:\n- expr: a\n  hints: {l1: 5, smallest: 6}", 3, "is above l1"},
      {"queries:\n- expr: a\n  hints: {smallest: NaN}", 3, "is not a number"},
      {"storage:\n  memoryLimit: 1GiB", 2, "did you mean memory_limit?"},
      {"\nretention: 1h", 2, "it belongs under storage"},
      {"storage.path: a", 1, "did you mean path, under storage?"},
      {"storage:\n  listen: a", 2, "it belongs at the top level"},
      {"expr: up", 1, "it belongs in an item of queries"},
      {"queries:\n- exp: up", 2, "did you mean expr?"},
      {"backfill: {zebra: 1}", 1, "the keys under backfill are count_check_interval, max_load"},
      {"listen: :1\n\nlisten: :2", 3, "\"listen\" is already set on line 1"},
      {"queries:\n- step: 1m", 2, "queries[].expr: is missing"},
      {"queries:\n- ' '", 2, "is empty"},
      {"queries:\n- {job=\"a\"}", 2, "put it in single quotes"},
      {"queries:\n- expr: {job=\"a\"}", 2, "in single quotes"},
      {"queries:\n- {job=\"a\"} > 1", 2, "in single quotes"},
      {"queries: up", 1, "expected a list"},
      {"upstream: http://a", 1, "upstream: expected keys"},
      {"upstream:\n  timeout: 1m", 1, "upstream.url: is missing"},
      {"- up", 1, "found a list"},
      {"defaults:\n  accuracy_sla: 0.5", 2, "99% accuracy is written 0.01"},
      {"defaults:\n  accuracy_sla: 99%", 2, "99% accuracy is written 0.01"},
      {"defaults:\n  accuracy_sla: 0,01", 2, "decimals with a point"},
      {"defaults:\n  accuracy_sla: 0%", 2, "exact for no error, or 0 for no target"},
      {"defaults:\n  accuracy_sla: exact\n  rank_sla: 1%", 3, "contradicts"},
      {"defaults:\n  prometheus_version: 3", 2, "such as 3.5"},
      {"defaults:\n  step: 15", 2, "defaults.step: 15 has no unit; write 15s"},
      {"defaults:\n  window: 0s", 2, "longer than zero"},
      {"storage:\n  retention: 3M", 2, "minutes or months"},
      {"storage:\n  memory_limit: 512", 2, "under 1MiB"},
      {"storage:\n  path: ${HOME}/data", 2, "not expanded"},
      {"backfill:\n  max_load: 50", 2, "at most 1"},
      {"log_level: loud", 1, "not one of debug, info"},
      {"ingest:\n  external_labels:\n    zone: [a]", 3, "external_labels.zone: expected a single value"},
      {"ingest:\n  replica_labels: [__name__]", 2, "cannot tell replicas apart"},
      {"listen: :1\n---\nlog_level: info", 3, "a second YAML document"},
      {"storage:\n\tpath: a\n", 2, "indented with a tab"},
      {"queries:\n- 'a{b=\"#\"}' # it's fine\n- @\n", 3, "not valid YAML"},
      {"queries:\n\t- up\n\t- down\n", 2, "indented with a tab"},
      {"queries:\n  - up\n\t- down\n", 3, "indented with a tab"},
      {"storage:\n\u00A0\u00A0path: a\n", 2, "no-break spaces"},
      {"storage:\n  path:\u00A0a\n", 1, "no-break space"},
      {"queries:\n  -\u00A0up\n", 1, "no-break space"},
      {"queries:\n- 'up\n- down\n", 2, "is not closed"},
      {"queries:\n- \"up{a=~'\\d'}\"", 2, "backslashes in single quotes"},
      {"\n# caf\xE9\n", 2, "save the file as UTF-8"},
      {"queries: &a [*a]", 1, "inside its own anchor"},
      {"storage:\n  <<: base", 2, "alias of a map"},
      {"storage:\n  path: !env DATA", 2, "!env is not supported"},
      {"{\"queries\": [\n\"up\" \"down\"]}", 2, "not valid JSON"},
      {"{\"listen\": \":1\",\n\"listen\": \":2\"}", 2, "\"listen\" is already set on line 1"},
      {std::string(5000, '['), 1, "nested over 500 deep"},
      {as_utf16(u"\uFEFF\n# \xD800!", false), 2, "save the file as UTF-8"},
      {",", 1, "not valid YAML"},
      {"queries: " + std::string(5000, '['), 1, "not valid YAML"},
  };
  for (const auto& [yaml, line, message] : cases) {
    const std::string error = refusal(parse_settings(yaml, "f.yml"));
    EXPECT_THAT(error, StartsWith(fmt::format("f.yml:{}: ", line))) << yaml;
    EXPECT_THAT(error, HasSubstr(message)) << yaml;
    EXPECT_EQ(error.find('\n'), std::string::npos) << error;
  }
}

TEST(Settings, ASecurityKeyWithNoValueIsRefused) {
  const auto expect_refused = [](const std::string& yaml, std::string_view key) {
    EXPECT_THAT(refusal(parse_settings(yaml, "f.yml")),
                EndsWith(fmt::format(" {}: its value is missing; give one, or remove the key", key)))
        << yaml;
  };
  expect_refused("security:", "security");
  for (const std::string key : {"read", "write", "frames", "tls", "tenant", "allow_unauthenticated_reads"})
    expect_refused("security:\n  " + key + ":", "security." + key);
  expect_refused("security: {read: {bearer_token_file: ~}}", "security.read.bearer_token_file");
  expect_refused("security: {write: {username: me, password_file: ~}}", "security.write.password_file");
  expect_refused("security: {tls: {cert_file: ~, key_file: ~}}", "security.tls.key_file");
  EXPECT_THAT(refusal(parse_settings("security: {tls: {}}", "f.yml")), HasSubstr("cert_file: is missing"));
  EXPECT_EQ(refusal(parse_settings("security:\n  tenant: a\n  read:\n", "f.yml")),
            "f.yml:3: security.read: its value is missing; give one, or remove the key");

  const std::pair<std::string, std::string> clients[] = {{"upstream", "url: 'https://a'"},
                                                         {"transmit", "url: 'nats://a', edge_id: a"},
                                                         {"hub", "url: 'nats://a', edges: [a]"}};
  for (const auto& [name, rest] : clients) {
    const std::string start = fmt::format("{}: {{{}, ", name, rest);
    expect_refused(start + "auth: ~}", name + ".auth");
    expect_refused(start + "tls: ~}", name + ".tls");
    expect_refused(start + "tls: {ca_file: ~}}", name + ".tls.ca_file");
    EXPECT_THAT(refusal(parse_settings(start + "tls: {}}", "f.yml")), HasSubstr("ca_file: is missing"));
  }
}

TEST(Settings, ThousandsOfQueriesLoadAndTheirErrorsAreCutShort) {
  std::string good = "queries:\n";
  std::string bad = good;
  for (int index = 0; index < 4000; ++index) {
    good += fmt::format("- {{expr: m{}, step: 1m}}\n", index);
    bad += "- {expr: m, stepp: 1m}\n";
  }
  const Settings settings = parsed(good);
  ASSERT_EQ(settings.queries.size(), 4000);
  EXPECT_EQ(settings.queries.back().expr, "m3999");
  EXPECT_THAT(refusal(parse_settings(bad, "f.yml")), testing::EndsWith("step?\nand 3990 more"));
}

TEST(Settings, FilesThatCannotBeReadSayWhy) {
  EXPECT_EQ(refusal(load_settings("absent.yml")), "cannot read absent.yml: No such file or directory");
  EXPECT_EQ(refusal(load_settings("docs")), "cannot read docs: Is a directory");
}

TEST(Settings, TheManualsExamplesLoad) {
  const std::string manual = *read_file("docs/configuration.md");
  constexpr std::string_view kFence = "```yaml\n";
  ASSERT_THAT(manual, HasSubstr(kFence));
  for (std::size_t at = manual.find(kFence); at != std::string::npos; at = manual.find(kFence, at)) {
    at += kFence.size();
    parsed(manual.substr(at, manual.find("```", at) - at));
  }
}

template <typename T>
void expect_values(Result<T> (*parse)(std::string_view), const std::map<std::string, T>& accepted,
                   std::initializer_list<const char*> refused) {
  for (const auto& [text, value] : accepted) {
    ASSERT_EQ(refusal(parse(text)), "accepted") << text;
    EXPECT_EQ(*parse(text), value) << text;
  }
  for (const char* text : refused) EXPECT_NE(refusal(parse(text)), "accepted") << text;
}

TEST(SettingValues, EachKindTakesItsSpellingsAndNoOthers) {
  expect_values(as_duration, {{"0", 0}, {"1h 30m", 90 * kMinute}, {"1H30M", 90 * kMinute}, {"250MS", 250}},
                {"", "1.5h", "-1m", "1 5s", "30m1h", "5min", "999y"});
  expect_values(as_size,
                {{"1GiB", 1 << 30}, {"512MB", 512'000'000}, {"1.5 ki", 1536}, {"2M", 2'000'000}, {"7b", 7}},
                {"", "GiB", "0", "-1MB", "1,5GB", "1XB", "1GiBs", "1e30", "1G1M"});
  expect_values(as_count, {{"064", 64}, {"4_000", 4000}, {"5e+07", 50'000'000}, {"+8.0", 8}},
                {"", "0", "-1", "1.5", "1,000", "0x10", "inf", "1e99"});
  expect_values(as_fraction, {{"0.7%", 0.007}, {"1 %", 0.01}, {".5", 0.5}, {"1E-3", 0.001}},
                {"", "%", "-0.1", "nan", "1%%", "true"});
  expect_values(parse_upstream_url,
                {{" http://[::1]:9090/ ", "http://[::1]:9090"}, {"https://u:p@h/a", "https://u:p@h/a"}},
                {"", "localhost:9090", "ftp://h", "http://", "http://h:0", "http://h:65536",
                 "http://h:", "http://h?a=1", "http://h/api/v1/write", "http://${HOST}"});
}

TEST(SettingValues, ListenAddressesNeedAPort) {
  EXPECT_EQ(parse_listen_address(":9095")->host, "0.0.0.0");
  EXPECT_EQ(parse_listen_address("localhost:0")->port, 0);
  for (const char* text : {"", "9095", "localhost", "::1:80", "[::1:80", "a:-1", "a:65536", "http://a:80"}) {
    EXPECT_THAT(refusal(parse_listen_address(text)), HasSubstr("such as 127.0.0.1:9095")) << text;
  }
}

TEST(SettingValues, ARefusedUrlKeepsItsPasswordOutOfTheMessage) {
  for (const char* url :
       {"u:secret@h", "http://u:secret@h:x", "http://u:secret#@h", "http://u:secret@h/graph"}) {
    const std::string error = refusal(parse_settings(fmt::format("upstream: {{url: '{}'}}", url), "f.yml"));
    EXPECT_THAT(error, StartsWith("f.yml:1: upstream.url: "));
    EXPECT_EQ(error.find("secret"), std::string::npos) << error;
  }
}

}  // namespace
}  // namespace sketchcar
