#include <gmock/gmock.h>

#include "config/workload/collector.h"
#include "config/workload/date_math.h"
#include "config/workload/expansion.h"
#include "config/workload/formats.h"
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
                         {"pods", {.selected = {"a.1", "b"}, .is_multiple = true}},
                         {"box", {.is_blank = true}},
                         {"q", {.selected = {"0.9"}, .options = {"0.5"}}},
                         {"filter", {.selected = {R"(a="$job")"}}},
                         {"loop", {.selected = {"$loop"}}}};
  PanelClock{.range = kDay}.define_built_ins(variables);
  const Result<Expansion> expansion = expand_variables(query, variables);
  if (!expansion.ok()) return expansion.error().message;
  std::string all;
  for (const std::string& text : expansion->queries) all += (all.empty() ? "" : " ; ") + text;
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
      {"x{a=${job:doublequote}, b!=${env:singlequote}}", R"(x{a="api", b!='prod'})"},
      {"x{a=${gone:doublequote}}", R"(x{a=~".*|$gone"})"},
      {"x{a=${pods.1:sqlstring}}", "x{a='b'}"},
      {R"({__name__=~"$pods"})", R"re({__name__=~"(a\\.1|b)"} ; {__name__=~"a\\.1"} ; {__name__=~"b"})re"},
      {"rate(x[$__range_ss]) / $__interval_ms", "rate(x[86400s]) / 60000"},
      {R"(x{user="${__user.login}"})", R"(x{user=~".*|$__user"})"},
      {"sum(x) $box", "sum(x)"},
      {"x > $box", "x > 1"},
      {"sum($metric)", "$metric has no saved value; give it one under `variables`"},
      {R"({__name__=~"$metric"})", "$metric has no saved value; give it one under `variables`"},
      {"$loop", "its variables refer to each other without end"}};
  for (const auto& [query, expected] : cases) EXPECT_EQ(expanded(query), expected) << query;
}

TEST(Variables, EachFormat) {
  const Variable several{
      .selected = {"a.b", "c'/"}, .is_multiple = true, .properties = {{{"a.b", "text"}, "A"}}};
  const Variable one{.selected = {"1709251199600"}};
  const std::tuple<const Variable&, const char*, const char*> cases[] = {
      {several, "csv", "a.b,c'/"},
      {several, "raw", "a.b,c'/"},
      {several, "pipe", "a.b|c'/"},
      {several, "join: or ", "a.b or c'/"},
      {several, "regex", "(a\\.b|c'\\/)"},
      {several, "doublequote", "\"a.b\",\"c'/\""},
      {several, "singlequote", "'a.b','c\\'/'"},
      {several, "sqlstring", "'a.b','c''/'"},
      {several, "json", "[\"a.b\",\"c'/\"]"},
      {several, "distributed", "a.b,v=c'/"},
      {several, "html", "a.b, c&#39;&#47;"},
      {several, "lucene", "(\"a.b\" OR \"c'\\/\")"},
      {several, "percentencode", "%7Ba.b%2Cc%27%2F%7D"},
      {several, "uriencode", "%7Ba.b,c%27/%7D"},
      {several, "queryparam", "var-v=a.b&var-v=c%27%2F"},
      {several, "customqueryparam:p:x-", "p=x-a.b&p=x-c%27%2F"},
      {several, "text", "A + c'/"},
      {several, "glob", "{a.b,c'/}"},
      {several, "unheard", "{a.b,c'/}"},
      {several, "date", "NaN"},
      {one, "glob", "1709251199600"},
      {one, "date", "2024-02-29T23:59:59.600Z"},
      {one, "date:seconds", "1709251200"},
      {one, "date:M D DDD Q d w [at] HH:mm", "2 29 60 1 4 9 at 23:59"}};
  for (const auto& [variable, format, expected] : cases)
    EXPECT_EQ(format_variable("v", variable, format), expected) << format;
}

constexpr Millis kNow = 1'711'879'200'000;  // Sunday 31 March 2024, 10:00.

TEST(DateMath, TimesAndSpansAreGrafanas) {
  struct Case {
    const char *from, *to, *first;
    Millis seconds;
  };
  constexpr Case kCases[] = {{"now-90m", "now", "03-31 08:30", 5400},
                             {"now-1M", "now", "02-29 10:00", 31L * 86'400},
                             {"now/d", "now", "03-31 00:00", 86'400},
                             {"now-1w/w", "now-1w/w", "03-24 00:00", 7L * 86'400},
                             {"now-1M/M", "now-1M/M", "02-01 00:00", 29L * 86'400},
                             {"now/fQ", "now/fQ", "01-01 00:00", 91L * 86'400},
                             {"2024-01-01T02:00:00.000+02:00", "2024-01-03", "01-01 00:00", 2L * 86'400},
                             {"2024-01-01 06:00:00", "20240101T070000", "01-01 06:00", 3600},
                             {"1704067200000", "20240101||+1h", "01-01 00:00", 3600}};
  for (const auto& [from, to, first, seconds] : kCases) {
    EXPECT_EQ(format_date(parse_grafana_range(from, to, kNow).value_or(TimeRange{}).first, "MM-DD HH:mm"),
              first);
    EXPECT_EQ((longest_span(from, to, kNow) + 1) / kSecond, seconds) << from;
  }
  for (const char* from :
       {"", "soon", "now-", "now-1x", "now+1h", "now-999999999y", "01/02/2024", "infinite-past"})
    EXPECT_FALSE(parse_grafana_range(from, "now", kNow)) << from;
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
                        {{.range = kHour, .min_interval = 2 * kMinute}, 2 * kMinute, "2m15s"},
                        {{.range = kDay, .steps_by_rate_interval = true}, 75 * kSecond, "1m15s"}};
  for (const auto& [clock, step, window] : cases) {
    Variables variables;
    clock.define_built_ins(variables);
    EXPECT_EQ(clock.step(), step) << clock.range;
    EXPECT_THAT(variables["__rate_interval"].selected, ElementsAre(window));
  }
}

QueryCollector collected(std::string_view json, const WorkloadSource& source) {
  QueryCollector collector{source};
  const auto documents = parse_documents(json, "d.json");
  EXPECT_TRUE(documents.ok());
  if (documents.ok()) read_dashboard(Field(*documents->front()), "d.json", collector);
  return collector;
}

/// Each panel as "title: query@step ...", with the reasons for what is left out.
std::vector<std::string> panels_in(std::string_view json, const WorkloadSource& source = {.now = kNow}) {
  const QueryCollector collector = collected(json, source);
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

TEST(Dashboards, RowsAndTabsHideTheVariablesAroundThem) {
  const auto element = [](const char* name) {
    return fmt::format(
        "{0}: {{spec: {{title: {0}, data: {{spec: {{queries: [{{spec: {{query: {{spec: "
        "{{expr: 'rate({0}[$w])'}}}}}}}}]}}}}}}}}",
        name);
  };
  EXPECT_THAT(
      panels_in(fmt::format("elements: {{{}, {}, {}}}", element("a"), element("b"), element("c")) + R"(
variables: [{kind: IntervalVariable, spec: {name: w, current: {value: $__auto}, auto_count: 3}}]
layout: {spec: {tabs: [
  {spec: {variables: [{kind: CustomVariable, spec: {name: w, query: "1h,1d", current: {value: [$__all]}}}],
          layout: {spec: {rows: [
    {spec: {repeat: {value: w}, layout: {spec: {items: [{spec: {element: {name: a}}}]}}}},
    {spec: {variables: [{kind: SwitchVariable, spec: {name: w, current: 7m}}],
            layout: {spec: {items: [{spec: {element: {name: b}}}]}}}}]}}}},
  {spec: {layout: {spec: {items: [{spec: {element: {name: c}}}]}}}}]}})"),
      ElementsAre("a: rate(a[1h])@20s*0.1 rate(a[1d])@20s*0.1", "b: rate(b[7m])@20s*0.1",
                  "c: rate(c[2h])@20s*0.1"));
}

TEST(Dashboards, ARepeatedRowHoldsThePanelsUpToTheNext) {
  EXPECT_THAT(
      panels_in(
          R"({"templating": {"list": [{"name": "q", "multi": true, "current": {"value": ["0.5", "0.9"]}},
        {"name": "o", "type": "custom", "valuesFormat": "json", "query": "[{\"value\": \"x\", \"w\": \"3m\"}]"}]},
      "panels": [{"type": "row", "repeat": "q"}, {"title": "in", "targets": [{"expr": "a > $q"}]},
        {"type": "row"}, {"title": "out", "targets": [{"expr": "rate(b[${o.w}]) > $q"}]},
        {"title": "saved", "scopedVars": {"q": {"value": "7"}}, "targets": [{"expr": "c > $q"}]}]})"),
      ElementsAre("in: a > 0.5@20s*0.1 a > 0.9@20s*0.1", "out: rate(b[3m]) > 0.5@20s*0.1",
                  "saved: c > 7@20s*0.1"));
}

TEST(Dashboards, BuiltInVariablesFollowThePanelsRange) {
  EXPECT_THAT(
      panels_in(R"({"uid": "u1", "time": {"from": "2024-01-01T00:00:00Z", "to": "2024-01-11T00:00:00Z"},
      "panels": [{"title": "fixed", "timeFrom": "1h", "targets": [{"expr": "rate(a[$__range]) > ${__to:date:D}"}]},
        {"title": "shifted", "timeShift": "1d", "targets": [{"expr": "b{c='${__dashboard.uid}'} > $__from"}]}]})"),
      ElementsAre("fixed: rate(a[864000s]) > 11@900s*0.1", "shifted: b{c='u1'} > 1703980800000@900s*0.1"));
}

TEST(Dashboards, WhatIsSkippedOrGuessedIsNamed) {
  const WorkloadSource source{.now = kNow};
  const QueryCollector collector = collected(R"json({"time": {"from": "lately", "to": "now"},
      "templating": {"list": [{"name": "top", "query": {"query": "query_result(up)"}},
        {"name": "more", "type": "adhoc", "filters": [{"key": "a"}]}, {"name": "odd", "type": "dial"}]},
      "annotations": {"list": [{"name": "restarts", "expr": "changes(a[1m]) > 0"}]},
      "panels": [{"title": "p", "interval": "often", "targets": [
        {"expr": "rate(a[$w])"}, {"expr": "b", "hide": true}]}, {"targets": "up"}]})json",
                                             source);
  EXPECT_THAT(collector.inventory.notes,
              ElementsAre(HasSubstr(":1: \"lately\" to \"now\" is not a time range"),
                          HasSubstr(":2: the query of the variable $top"),
                          HasSubstr(":3: the queries are planned without the filters of $more"),
                          HasSubstr(":3: $odd is of the unknown type"),
                          HasSubstr(":4: the query of the annotation \"restarts\""),
                          HasSubstr(":6: `targets` is skipped"), HasSubstr(":5: the interval \"often\""),
                          HasSubstr(":6: $w has no saved value, and is planned as 5m"),
                          HasSubstr(":5: a query of \"p\" is skipped: its query is hidden")));
}

}  // namespace
}  // namespace sketchcar
