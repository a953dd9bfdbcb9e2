// What is read from a query's request, and from Prometheus's replies.

#include "sidecar/api/query_parameters.h"
#include "sidecar/upstream/range_reply.h"
#include "sidecar/upstream/relabeling.h"
#include "tests/sidecar/support.h"

namespace sketchcar {
namespace {

using testing::HasSubstr;

std::string read_query(const HttpRequest& request, PrometheusVersion version = {}) {
  const QueryKind kind = request.target.starts_with("/range") ? QueryKind::kRange : QueryKind::kInstant;
  const Result<QueryParameters> read = parse_query_parameters(request, kind, version, /*now=*/777);
  if (!read.ok())
    return (read.error().code == ErrorCode::kBadData ? "bad: " : "forward: ") + read.error().message;
  return fmt::format("start={} step={} count={} timeout={} lookback={} limit={}", read->grid.start,
                     read->grid.step, read->grid.count, read->timeout.value_or(0), read->lookback.value_or(0),
                     read->limit);
}

TEST(QueryParameters, AreReadAsPrometheusReadsThem) {
  struct Case {
    const char* target;
    const char* outcome;
    PrometheusVersion version;
  };
  const Case cases[] = {
      {"/?query=up", "start=777 step=1 count=1 "},
      {"/?query=up&time=1.2346", "start=1235 "},
      {"/?query=up&time=1970-01-01T01:00:01.5%2B01:00", "start=1500 "},
      {"/?query=up&timeout=1m&lookback_delta=2.5&limit=3", "timeout=60000 lookback=2500 limit=3"},
      {"/?query=up&lookback_delta=2.5&limit=x", "lookback=0 limit=0", {2, 42}},
      {"/range?query=up&start=10&end=69&step=15s", "start=10000 step=15000 count=4 "},
      {"/range?query=up&start=0&end=11000.9&step=1", "count=11001 "},
      {"/range?query=up&start=0&end=11001&step=1", "bad: exceeded maximum resolution"},
      {"/range?query=up&start=2&end=1&step=1", "bad: invalid parameter \"end\""},
      {"/range?query=up&start=1&end=2&step=0", "bad: invalid parameter \"step\""},
      {"/range?query=up&end=2&step=1", "bad: invalid parameter \"start\""},
      {"/range?query=up[1m]&start=1&end=2&step=1", "invalid expression type \"range vector\""},
      {"/?query=up&time=soon", "bad: invalid parameter \"time\""},
      {"/?query=up&limit=-1", "bad: invalid parameter \"limit\""},
      {"/?query=sum(", "bad: invalid parameter \"query\": 1:5: parse error"},
      {"/?query=up&time=9100000000", "forward: "},
  };
  for (const auto& [target, outcome, version] : cases) {
    EXPECT_THAT(read_query({"GET", target}, version), HasSubstr(outcome)) << target;
  }
}

TEST(QueryParameters, AFormBodyBeatsTheUrl) {
  const std::pair<const char*, const char*> cases[] = {
      {"application/x-www-form-urlencoded; charset=UTF-8", "start=2000 "},
      {"text/plain", "start=1000 "},
      {"multipart/form-data; boundary=x", "forward: "},
  };
  for (const auto& [type, outcome] : cases) {
    EXPECT_THAT(read_query({"POST", "/?query=up&time=1", {{"Content-Type", type}}, "time=2"}),
                HasSubstr(outcome));
  }
}

TEST(Relabeling, ListsEveryMetricThatARuleMayTouch) {
  const std::pair<const char*, const char*> cases[] = {
      {"", ""},
      {"{action: drop, source_labels: [__name__], regex: go_.*}", "go_gc "},
      {"{action: drop, source_labels: [__name__], regex: go}", ""},
      {"{action: keep, source_labels: [__name__], regex: up|go_gc}", "http_total "},
      {"{action: drop, source_labels: [__name__, code], separator: ;, regex: http_total;5..}", "http_total "},
      {"{action: drop, source_labels: [job], regex: test}", "go_gc http_total up "},
      {"{action: keep, source_labels: [__name__, job], separator: ;, regex: up;a}", "go_gc http_total up "},
      {"{source_labels: [__name__], regex: up, target_label: team}", "up "},
      {"{source_labels: [__name__], regex: other, target_label: __name__}", "go_gc http_total up "},
      {"{action: labeldrop, regex: pod}", "go_gc http_total up "},
      {"{action: drop, source_labels: [__name__], regex: '('}", "go_gc http_total up "},
  };
  for (const auto& [rule, touched] : cases) {
    const auto config =
        parse_prometheus_config(fmt::format("remote_write: [{{write_relabel_configs: [{}]}}]", rule));
    ASSERT_EQ(message_of(config), "ok") << rule;
    std::string names;
    const Exclusions::Rule reason_for = relabeled_metrics(config->remote_writes.at(0).rules);
    for (const std::string name : {"go_gc", "http_total", "up"})
      names += reason_for(name).empty() ? "" : name + " ";
    EXPECT_EQ(names, touched) << rule;
  }
}

TEST(Relabeling, OtherDestinationsCountOnlyWhenOursIsNotRecognised) {
  const std::vector<RemoteWriteEntry> entries = {{"http://here:9095/api/v1/write", {{.action = "keep"}}},
                                                 {"https://elsewhere/push", {{.action = "drop"}}}};
  EXPECT_TRUE(rules_feeding(entries, 9095) == entries[0].rules);
  EXPECT_EQ(rules_feeding(entries, 1234).size(), 2);
}

std::string matrix_reply(std::string_view series, std::string_view more = "") {
  return fmt::format(R"({{"status":"success","data":{{"resultType":"matrix","result":[{}]}}{}}})", series,
                     more);
}

constexpr Grid kGrid{.start = 1000, .step = 500, .count = 3};

TEST(RangeReplies, JoinsPartsBySeries) {
  RangeReplies replies(kGrid, 100);
  ASSERT_EQ(message_of(replies.add(
                matrix_reply(R"({"metric":{"values":"\u003c"},"values":[[1,"1e-07"],[1.500,"NaN"]]})",
                             R"(,"infos":["a note"])"))),
            "ok");
  ASSERT_EQ(message_of(replies.add(matrix_reply(
                R"({"metric":{},"values":[[2,"-Inf"]]},{"values":[[2,"3"]],"metric":{"values":"<"}})"))),
            "ok");
  const Matrix matrix = std::move(replies).take();
  std::vector<std::string> rows;
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    const auto values = matrix.row(row).values;
    rows.push_back(describe(matrix.labels(row), {{0, values[0]}, {1, values[1]}, {2, values[2]}}));
  }
  EXPECT_THAT(rows, testing::ElementsAre(R"({values="<"} 1e-07@0 nan@1 3@2)", "{} stale@0 stale@1 -inf@2"));
}

TEST(RangeReplies, RefusesWhatItCannotCarry) {
  const std::string one = R"({"metric":{},"values":[[1,"1"]]})";
  const std::pair<std::string, const char*> cases[] = {
      {"<html>", "not JSON"},
      {matrix_reply(one).substr(0, 70), "not JSON"},
      {R"({"status":"error"})", "not a matrix"},
      {R"({"status":"success","data":{"resultType":"vector","result":[]}})", "not a matrix"},
      {matrix_reply(one, R"(,"warnings":["partial"])"), "warns: partial"},
      {matrix_reply(R"({"metric":{},"histograms":[]})"), "native histograms"},
      {matrix_reply(R"({"metric":{},"values":[[1.1,"1"]]})"), "not asked for"},
      {matrix_reply(R"({"metric":{},"values":[[2.5,"1"]]})"), "not asked for"},
      {matrix_reply(R"({"metric":{},"values":[[1,"one"]]})"), "malformed point"},
      {matrix_reply(R"({"metric":{},"values":[[1,1]]})"), "malformed point"},
      {matrix_reply(one + "," + one), "repeats a series"},
      {matrix_reply(one + R"(,{"metric":{"a":"b"},"values":[]})"), "limits.max_points"},
  };
  for (const auto& [reply, cause] : cases) {
    EXPECT_THAT(message_of(RangeReplies(kGrid, 5).add(reply)), HasSubstr(cause)) << reply;
  }
}

}  // namespace
}  // namespace sketchcar
