#include <nlohmann/json.hpp>

#include "optimizer/explain/bound_json.h"
#include "optimizer/explain/explanation.h"
#include "promql/model/time_text.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

using Json = nlohmann::json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <typename T, typename Convert>
Json list_of(const std::vector<T>& items, Convert convert) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(convert(item));
  return list;
}

Json formula_json(const Bound& bound) {
  Json json{{"kind", name_of(bound.kind())}, {"value", or_null(bound.evaluate())}};
  if (bound.kind() == Bound::Kind::kScaled) json["factor"] = bound.number();
  if (bound.kind() == Bound::Kind::kUnknown) json["statistic"] = bound.statistic();
  if (!bound.operands().empty()) json["operands"] = list_of(bound.operands(), formula_json);
  return json;
}

Json guarantee_json(const ValueGuarantee& guarantee) {
  Json bounds = Json::object();
  for (const auto& [metric, bound] : guarantee.bounds)
    bounds[std::string(name_of(metric))] = formula_json(bound);
  return {{"bounds", bounds}, {"delta", formula_json(guarantee.delta)}, {"provenance", guarantee.provenance}};
}

Json params_json(const SketchParams& params) {
  Json json = Json::object();
  for (const auto& [name, value] : parameters_of(params)) {
    json[std::string(name)] = name == "alpha" ? Json(value) : Json(static_cast<std::uint32_t>(value));
  }
  return json;
}

Json target_json(const AccuracyTarget& target) {
  const bool is_constrained = target.relative != AccuracyTarget::kUnconstrained;
  return {{"relative", is_constrained ? Json(target.relative) : Json()},
          {"rank", target.rank},
          {"delta", target.delta}};
}

Json cost_json(const Cost& cost) {
  return {{"upkeep_ns_per_second", cost.maintenance_ns},
          {"query_ns_per_second", cost.query_ns},
          {"bytes", cost.bytes},
          {"disk_bytes", cost.disk_bytes}};
}

Json candidate_json(const ExplainedCandidate& candidate) {
  Json json{{"family", name_of(candidate.family)},
            {"params", params_json(candidate.params)},
            {"places", candidate.places},
            {"split", candidate.split}};
  if (candidate.rejection) {
    json["reason"] = name_of(candidate.rejection->reason);
    json["detail"] = candidate.rejection->detail;
  } else {
    json["cost"] = cost_json(candidate.cost);
    json["local"] = candidate.is_local;
  }
  return json;
}

Json node_json(const ExplainedNode& node) {
  Json json{{"operation", node.operation}, {"operands", node.operands},    {"rows", node.rows.count},
            {"form", node.form},           {"table", or_null(node.table)}, {"metrics", node.metrics}};
  if (!node.guarantee.is_exact()) json["guarantee"] = guarantee_json(node.guarantee);
  if (node.sketch) {
    json["family"] = name_of(node.sketch->params.family);
    json["params"] = params_json(node.sketch->params);
    json["budget"] = target_json(node.sketch->budget);
  }
  return json;
}

Json query_json(const ExplainedQuery& query) {
  const ResultProfile& profile = query.profile;
  return {
      {"expr", query.expr},
      {"origin", query.origin},
      {"step", format_duration(query.step)},
      {"runs_per_minute", query.runs_per_minute},
      {"forwarded", or_null(query.why_forwarded)},
      {"family", name_of(query.params.family)},
      {"params", params_json(query.params)},
      {"target", target_json(query.target)},
      {"guarantee", guarantee_json(query.nodes.empty() ? ValueGuarantee() : query.nodes.back().guarantee)},
      {"split", query.split},
      {"profile",
       {{"groups", or_null(profile.groups)},
        {"l1", or_null(profile.l1)},
        {"l2", or_null(profile.l2)},
        {"smallest", or_null(profile.smallest)}}},
      {"cost", cost_json(query.cost)},
      {"panel_ns", query.latency_ns},
      {"nodes", list_of(query.nodes, node_json)},
      {"rejected", list_of(query.rejected, candidate_json)},
      {"alternatives", list_of(query.alternatives, candidate_json)},
      {"warnings", query.warnings}};
}

Json metric_json(const ExplainedMetric& metric) {
  const PanePlan panes = metric.plan.panes.value_or(PanePlan());
  return {{"name", metric.plan.name},
          {"series", metric.series.count},
          {"profiled", metric.series.is_known},
          {"scrape_interval", format_duration(metric.interval)},
          {"history", format_duration(metric.plan.history)},
          {"panes", list_of(panes.lengths, format_duration)},
          {"pane_alpha", panes.sketch_alpha},
          {"forwarded", metric.why_forwarded.empty() ? Json() : Json(metric.why_forwarded)},
          {"bytes", metric.bytes},
          {"disk_bytes", metric.disk_bytes}};
}

Json table_json(const ExplainedTable& table) {
  return {{"expr", to_promql(*table.plan.expr)},
          {"step", format_duration(table.plan.step)},
          {"history", format_duration(table.plan.history)},
          {"family", name_of(table.plan.sketch.family)},
          {"params", params_json(table.plan.sketch)},
          {"rows", table.rows.count},
          {"profiled", table.rows.is_known},
          {"readers", table.readers},
          {"note", table.note},
          {"bytes", table.bytes}};
}

Json memory_json(const PredictedMemory& memory) {
  return {{"predicted_bytes", memory.total_bytes()}, {"assumed_bytes", memory.assumed_bytes()},
          {"head_bytes", memory.head_bytes},         {"table_bytes", memory.table_bytes},
          {"limit_bytes", memory.limit_bytes},       {"table_limit_bytes", memory.table_limit_bytes}};
}

Json panel_json(const PanelReport& panel) {
  return {{"kind", panel.item.kind},
          {"group", panel.item.group},
          {"title", panel.item.title},
          {"origin", panel.item.origin},
          {"verdict", panel.verdict},
          {"reasons", panel.reasons},
          {"queries", panel.item.queries},
          {"run_ns", panel.latency_ns},
          {"upkeep_ns_per_second", panel.maintenance_ns},
          {"bytes", panel.bytes}};
}

}  // namespace

std::string render_json(const Bound& bound) { return formula_json(bound).dump(); }

std::string render_json(const Explanation& explanation) {
  const Json json{{"queries", list_of(explanation.queries, query_json)},
                  {"panels", list_of(explanation.panels, panel_json)},
                  {"metrics", list_of(explanation.metrics, metric_json)},
                  {"tables", list_of(explanation.tables, table_json)},
                  {"memory", memory_json(explanation.memory)}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace sketchcar
