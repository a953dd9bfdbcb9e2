#include <gmock/gmock.h>

#include "config/workload/collector.h"
#include "config/workload/expansion.h"
#include "config/workload/grafana_time.h"

namespace sketchcar {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string expanded(std::string_view query) {
  Variables variables = {{"job", {.selected = {"api"}}},
                         {"env", {.selected = {"prod"}, .is_constant = true}},
                         {"by", {.selected = {"pod"}, .options = {"pod", "node"}}},
                         {"side", {.selected = {"read"}, .options = {"read", "write"}}},
                         {"every", {.selected = {"$__auto"}}},
                         {"q", {.selected = {"0.9"}, .options = {"0.5"}}},
                         {"filter", {.selected = {R"(a="$job")"}}},
                         {"loop", {.selected = {"$loop"}}}};
  PanelClock{.range = kDay}.define_built_ins(variables);
  const Result<std::vector<std::string>> queries = expand_variables(query, variables);
  if (!queries.ok()) return queries.error().message;
  std::string all;
  for (const std::string& text : *queries) all += (all.empty() ? "" : " ; ") + text;
  return all;
}

TEST(Variables, EachPlaceAndSpelling) {
  const std::pair<const char*, const char*> cases[] = {
      {R"(x{a="$job",b != '${job}', c!~"p-${job:regex}.*",d=`[[job]]`})",
       R"(x{a=~".*|$job",b=~".*|$job", c=~".*|$job",d=~".*|$job"})"},
      {R"(x{a="$env",b="$undefined",c=~"[[:alpha:]]$"})",
       R"(x{a="prod",b=~".*|$undefined",c=~"[[:alpha:]]$"})"},
      {"rate(x[$__rate_interval]) * $__interval_ms", "rate(x[1m15s]) * 60000"},
      {"increase(x[$__range]) / ${__range_s}", "increase(x[86400s]) / 86400"},
      {"max_over_time(x[${__range_s}s:$__interval])", "max_over_time(x[86400s:1m])"},
      {"rate(x[[[every]]])", "rate(x[1h])"},
      {"sum by ($by) (x)", "sum by (pod) (x) ; sum by (node) (x)"},
      {"disk_${side}_bytes", "disk_read_bytes ; disk_write_bytes"},
      {R"({__name__="$side"})", R"({__name__="read"} ; {__name__="write"})"},
      {"quantile($q, x) > $limit", "quantile(0.9, x) > 1"},
      {"topk($k, rate(x[$w] offset $o))", "topk(1, rate(x[5m] offset 5m))"},
      {"x{$filter, $more}", R"(x{a=~".*|$job", more=~".*|$more"})"},
      {R"re(label_replace(x, "a", "$1-$job", "b", "(.*)") # it's $gone)re",
       R"re(label_replace(x, "a", "$1-api", "b", "(.*)"))re"},
      {"sum($metric)", "$metric has no saved value; give it one under `variables`"},
      {R"({__name__=~"$metric"})", "$metric has no saved value; give it one under `variables`"},
      {"$loop", "its variables refer to each other without end"}};
  for (const auto& [query, expected] : cases) EXPECT_EQ(expanded(query), expected) << query;
}

TEST(PanelClock, StepsAndWindowsAreGrafanas) {
  struct Case {
    PanelClock clock;
    Millis step;
    const char* window;
  };
  const Case cases[] = {{{.range = kHour}, 15 * kSecond, "1m"},
                        {{.range = 6 * kHour}, 20 * kSecond, "1m"},
                        {{.range = 7 * kDay}, 10 * kMinute, "10m15s"},
                        {{.range = 30 * kDay}, 30 * kMinute, "30m15s"},
                        {{.range = 90 * kDay}, 2 * kHour, "2h15s"},
                        {{.range = kHour, .factor = 2}, 30 * kSecond, "1m"},
                        {{.range = kHour, .min_step = 90 * kSecond}, 90 * kSecond, "6m"},
                        {{.range = kDay, .steps_by_rate_interval = true}, 75 * kSecond, "1m15s"}};
  for (const auto& [clock, step, window] : cases) {
    Variables variables;
    clock.define_built_ins(variables);
    EXPECT_EQ(clock.step(), step) << clock.range;
    EXPECT_THAT(variables["__rate_interval"].selected, ElementsAre(window));
  }
}

/// Each panel as "title: query@step ...", with the reasons for what is left out.
std::vector<std::string> panels_in(std::string_view json, const WorkloadSource& source = {}) {
  QueryCollector collector{source};
  const auto documents = parse_documents(json, "d.json");
  EXPECT_TRUE(documents.ok());
  if (documents.ok()) read_dashboard(Field(*documents->front()), "d.json", collector);
  std::vector<std::string> panels;
  for (const InventoryItem& item : collector.inventory.items) {
    std::string& text = panels.emplace_back(item.title + ":");
    for (const std::size_t position : item.queries) {
      const QuerySettings& query = collector.queries[position];
      text += fmt::format(" {}@{}s*{}{}", query.expr, query.options.step / kSecond, query.runs_per_minute,
                          query.is_instant ? " instant" : "");
    }
    for (const std::string& reason : item.skipped) text += " (" + reason + ")";
    for (const std::string& reason : item.unplanned) text += " [" + reason + "]";
  }
  return panels;
}

TEST(Dashboards, RowsNestedPanelsAndLibraries) {
  EXPECT_THAT(panels_in(R"({"refresh": "30s", "time": {"from": "now-24h", "to": "now"},
      "__elements": {"u": {"uid": "u", "model": {"title": "shared", "targets": [{"expr": "c"}]}}},
      "rows": [{"panels": [{"title": "old", "targets": [{"expr": "a", "intervalFactor": "2"}]}]}],
      "Panels": [{"type": "row", "targets": [{}], "panels": [
          {"title": "nested", "timeFrom": "7d", "targets": [{"expr": "b", "instant": "True"}]}]},
        {"libraryPanel": {"uid": "u"}}, {"title": "again", "targets": [{"expr": "c"}]},
        {"title": "lost", "libraryPanel": {"uid": "v", "name": "far"}}]})"),
              ElementsAre("old: a@120s*2", "nested: b@600s*2 instant", "shared: c@60s*4", "again: c@60s*4",
                          HasSubstr("lost: [the library panel \"far\" is not in this file")));
}

TEST(Dashboards, OnlyWhatGoesToThisPrometheusIsPlanned) {
  EXPECT_THAT(panels_in(R"({"templating": {"list": [{"name": "logs", "type": "datasource", "query": "loki"}]},
      "panels": [{"title": "variable", "datasource": "$logs", "targets": [{"expr": "a"}]},
        {"title": "mixed", "datasource": {"type": "datasource", "uid": "-- Mixed --"}, "targets": [
          {"expr": "b", "datasource": {"type": "prometheus", "uid": "ours"}},
          {"expr": "c", "datasource": {"type": "prometheus", "uid": "theirs"}}]},
        {"title": "hidden", "targets": [{"expr": "d", "hide": true, "refId": "A"},
          {"expr": "e", "hide": true, "refId": "B"}, {"expression": "$B * 2"}]}]})",
                        {.datasources = {"ours"}}),
              ElementsAre("variable: (its data source is of type loki)",
                          "mixed: b@20s*0.1 (its data source \"theirs\" is not among `datasources`)",
                          "hidden: e@20s*0.1 (its query is hidden) (it has no PromQL)"));
}

TEST(Dashboards, SchemaTwo) {
  EXPECT_THAT(panels_in(R"({"timeSettings": {"from": "now-1h", "to": "now", "autoRefresh": "1m"},
      "variables": [{"kind": "CustomVariable", "spec": {"name": "m", "query": "First : a, b"}}],
      "elements": {"p": {"kind": "Panel", "spec": {"title": "new", "data": {"spec": {
        "queryOptions": {"interval": ">2m"}, "queries": [
          {"spec": {"query": {"kind": "DataQuery", "group": "prometheus", "spec": {"expr": "$m"}}}},
          {"spec": {"query": {"kind": "loki", "spec": {"expr": "c"}}}}]}}}}}})"),
              ElementsAre("new: a@120s*0.5 b@120s*0.5 (its data source is of type loki)"));
}

}  // namespace
}  // namespace sketchcar
