// The input is a dashboard or a rule file. What is read from it must hang together, and be fit to plan.
// It starts below read_source(), which would follow a provider's path to wherever the input says.

#include <cmath>

#include "config/workload/collector.h"
#include "config/workload/panels.h"
#include "optimizer/planner.h"
#include "tests/fuzz/support.h"
#include "tests/fuzz/targets.h"

namespace sketchcar::testing {
namespace {

constexpr std::string_view kFileName = "input.yml";
constexpr std::size_t kMostPlanned = 2;

bool check_refusal(const Error& error) {
  require(error.code == ErrorCode::kInvalidConfig && error.message.starts_with(kFileName),
          "a refusal names the file", error.message);
  return false;
}

void check_inventory(const QueryCollector& found) {
  std::vector<bool> has_owner(found.queries.size());
  for (const InventoryItem& item : found.inventory.items) {
    require(item.origin.starts_with(kFileName), "an item says where it is from");
    require(item.reach >= 0 && item.reach < kEndOfTime, "an item reaches back a possible time");
    for (const std::size_t position : item.queries) has_owner.at(position) = true;
  }
  require(std::ranges::count(has_owner, false) == 0, "each query belongs to a panel or a rule");
  for (const QuerySettings& query : found.queries) {
    require(query.options.step > 0 && query.options.step < kEndOfTime, "a query has a possible step");
    require(std::isfinite(query.runs_per_minute) && query.runs_per_minute > 0,
            "a query has a possible weight");
  }
}

void check_plan(std::vector<QuerySettings> queries) {
  Settings settings;
  settings.queries = std::move(queries);
  settings.queries.resize(std::min(settings.queries.size(), kMostPlanned));
  const Plan plan = make_plan(settings, {});
  for (const PlannedQuery& query : plan.queries)
    require(query.expr != nullptr || query.why_forwarded, "a query is planned, or says why not");
  for (const TablePlan& table : plan.tables)
    require(table.step > 0 && table.history >= 0, "a table can be built");
}

bool run(std::string_view input) {
  const ForeignFile file = parse_foreign_file(input, kFileName);
  if (!file.status.ok()) return check_refusal(file.status.error());
  const WorkloadSource source{.now = 20'000 * kDay};
  QueryCollector found{source};
  for (const auto& document : file.documents) {
    const Field root(*document);
    if (is_dashboard(root)) {
      read_dashboard(root, kFileName, found);
    } else if (const Status status = read_rules(root, kFileName, found); !status.ok()) {
      return check_refusal(status.error());
    }
  }
  check_inventory(found);
  if (found.queries.empty()) return false;
  check_plan(found.queries);
  return true;
}

std::string panel_asking(std::string_view query) {
  return fmt::format(R"(time: {{from: now-7d/d, to: now-1h}}
refresh: 1m
templating:
  list:
  - {{name: job, type: query, current: {{value: [api, db]}}, multi: true}}
  - {{name: by, type: custom, query: "pod,node", current: {{value: pod}}}}
  - {{name: every, type: interval, query: "1m,1h", current: {{value: $__auto}}}}
panels:
- &p
  maxDataPoints: 100
  timeShift: 1d
  targets:
  - interval: 30s
    expr: |
      {}
- {{<<: *p, timeFrom: 2h}}
)",
                     query);
}

std::vector<std::string> seeds() {
  std::vector<std::string> inputs = {
      read_whole("docker/alerts.yml"), read_whole("docker/grafana/dashboards/side-by-side.json"),
      "groups:\n- name: g\n  interval: 30s\n  rules:\n  - {record: r, expr: sum(a)}\n",
      panel_asking("sum by ($by) (rate(x[$__rate_interval])) / $__range_s")};
  for (const std::string& text : raw_strings_in("tests/config/workload_test.cc"))
    inputs.push_back(text.starts_with("{\"") ? text : panel_asking(text));
  return inputs;
}

}  // namespace

const FuzzTarget kDashboardsTarget{"dashboards", false, run, seeds};

}  // namespace sketchcar::testing
