#include "optimizer/explain/panels.h"

#include <algorithm>
#include <set>

#include "optimizer/explain/explanation.h"
#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

void add_reason(const std::string& reason, PanelReport& report) {
  if (std::ranges::count(report.reasons, reason) == 0) report.reasons.push_back(reason);
}

void add_costs(const Explanation& explanation, PanelReport& report) {
  std::set<std::size_t> tables;
  std::set<std::string_view> forms;
  for (const std::size_t position : report.item.queries) {
    const ExplainedQuery& query = explanation.queries[position];
    report.latency_ns += query.latency_ns;
    report.maintenance_ns += query.cost.maintenance_ns;
    for (const ExplainedNode& node : query.nodes) {
      if (node.table) tables.insert(*node.table);
      if (node.form != "computed") forms.insert(node.form);
    }
  }
  for (const std::size_t table : tables) report.bytes += explanation.tables[table].bytes;
  for (const std::string_view form : forms)
    report.forms.append(report.forms.empty() ? "" : ", ").append(form);
}

PanelReport report_on(const InventoryItem& item, const Settings& settings, const Explanation& explanation) {
  PanelReport report{.item = item};
  for (const std::string& reason : item.unplanned) add_reason(reason, report);
  bool is_any_local = false;
  for (const std::size_t position : item.queries) {
    const ExplainedQuery& query = explanation.queries[position];
    is_any_local |= !query.why_forwarded;
    if (query.why_forwarded) add_reason(*query.why_forwarded, report);
    for (const std::string& reason : query.why_partly) add_reason(reason, report);
    const Millis retention = settings.storage.retention.get().value_or(kEndOfTime);
    if (!query.why_forwarded && !settings.queries[position].is_instant && item.reach > retention) {
      add_reason(
          fmt::format("it looks back {}, and what lies before storage.retention ({}) comes from Prometheus",
                      format_duration(item.reach), format_duration(retention)),
          report);
    }
  }
  if (is_any_local) {
    report.verdict = report.reasons.empty() ? "accelerated" : "partly";
  } else if (!report.reasons.empty()) {
    report.verdict = "forwarded";
  } else {
    report.verdict = "skipped";
    for (const std::string& reason : item.skipped) add_reason(reason, report);
  }
  add_costs(explanation, report);
  return report;
}

std::string_view file_of(const InventoryItem& item) {
  return std::string_view(item.origin).substr(0, item.origin.rfind(':'));
}

std::string on_one_line(std::string text) {
  std::ranges::replace_if(text, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
  return text;
}

}  // namespace

std::vector<PanelReport> report_panels(const Settings& settings, const Explanation& explanation) {
  std::vector<PanelReport> reports;
  if (!settings.inventory) return reports;
  std::set<std::size_t> claimed;
  for (const InventoryItem& item : settings.inventory->items) {
    reports.push_back(report_on(item, settings, explanation));
    claimed.insert(item.queries.begin(), item.queries.end());
  }
  for (std::size_t position = 0; position < settings.queries.size(); ++position) {
    if (claimed.contains(position)) continue;
    const QuerySettings& query = settings.queries[position];
    reports.push_back(report_on({.kind = "query",
                                 .group = "queries",
                                 .title = query.expr,
                                 .origin = query.origin,
                                 .queries = {position}},
                                settings, explanation));
  }
  return reports;
}

std::string render_panels(const std::vector<PanelReport>& panels) {
  std::string out;
  std::string last_heading;
  for (const PanelReport& panel : panels) {
    const std::string heading = fmt::format("{} ({})\n", on_one_line(panel.item.group), file_of(panel.item));
    if (heading != last_heading) out += (out.empty() ? "" : "\n") + heading;
    last_heading = heading;
    out += fmt::format("  {:<13}{}", panel.verdict, on_one_line(panel.item.title));
    if (!panel.forms.empty()) {
      out += fmt::format("  [{}: {:.3g} ms a run, maintenance {:.2g} ms/s, {}]", panel.forms,
                         panel.latency_ns / 1e6, panel.maintenance_ns / 1e6, describe_bytes(panel.bytes));
    }
    out += '\n';
    for (const std::string& reason : panel.reasons) out += fmt::format("{:17}{}\n", "", on_one_line(reason));
  }
  const auto count = [&panels](std::string_view verdict) {
    return std::ranges::count(panels, verdict, &PanelReport::verdict);
  };
  return out + fmt::format("\n{} accelerated, {} partly, {} forwarded, {} skipped\n", count("accelerated"),
                           count("partly"), count("forwarded"), count("skipped"));
}

}  // namespace sketchcar
