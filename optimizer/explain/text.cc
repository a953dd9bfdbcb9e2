#include "optimizer/explain/explanation.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

std::string describe_target(const AccuracyTarget& target) {
  if (target.is_exact()) return "exact";
  const bool is_constrained = target.relative != AccuracyTarget::kUnconstrained;
  return fmt::format("relative {}, rank {:.3g}, delta {:.3g}",
                     is_constrained ? fmt::format("{:.3g}", target.relative) : "unconstrained", target.rank,
                     target.delta);
}

std::string describe_cost(const Cost& cost) {
  return fmt::format("maintenance {:.3g} ms/s, queries {:.3g} ms/s, {}", cost.maintenance_ns / 1e6,
                     cost.query_ns / 1e6, describe_bytes(cost.bytes));
}

std::string describe_profile(const ResultProfile& profile) {
  const auto number = [](const std::optional<double>& value) {
    return value ? fmt::format("{:.7g}", *value) : "unknown";
  };
  return fmt::format("groups {}, l1 {}, smallest {}", number(profile.groups), number(profile.l1),
                     number(profile.smallest));
}

void write_node(const ExplainedQuery& query, std::size_t index, std::size_t indent, std::string& out) {
  const ExplainedNode& node = query.nodes[index];
  out += fmt::format("{:{}}{}", "", indent, node.operation);
  if (node.form != "computed") out += fmt::format("  <- {}", node.form);
  if (node.table) out += fmt::format(" {}", *node.table + 1);
  if (node.sketch)
    out += fmt::format(", {} for {}", describe(node.sketch->params), describe_target(node.sketch->budget));
  if (!node.guarantee.is_exact()) out += fmt::format("  [{}]", describe(node.guarantee));
  out += '\n';
  for (const std::size_t operand : node.operands) write_node(query, operand, indent + 2, out);
}

void write_query(const ExplainedQuery& query, std::string& out) {
  const auto line = [&out](std::string_view key, const std::string& text) {
    out += fmt::format("  {:<11}{}\n", key, text);
  };
  out += query.expr + '\n';
  if (!query.origin.empty()) line("from", query.origin);
  if (query.why_forwarded) return line("forwarded", *query.why_forwarded);
  const ValueGuarantee& guarantee = query.nodes.back().guarantee;
  line("family", describe(query.params));
  line("target", describe_target(query.target));
  line("guarantee", describe(guarantee));
  for (const std::string& step : guarantee.provenance) line("  through", step);
  if (!query.split.empty()) line("budget", query.split);
  if (query.profile.groups) line("profile", describe_profile(query.profile));
  line("cost", fmt::format("{}; {:.3g} ms a panel", describe_cost(query.cost), query.latency_ns / 1e6));
  out += "  plan\n";
  write_node(query, query.nodes.size() - 1, 4, out);
  for (const ExplainedCandidate& other : query.alternatives) {
    line("also legal",
         fmt::format("{}{}{}: {}{}", describe(other.params), other.places.empty() ? "" : " for ",
                     other.places, describe_cost(other.cost), other.is_local ? "" : "; needs upstream"));
  }
  for (const ExplainedCandidate& other : query.rejected) {
    line("rejected", fmt::format("{}: {}: {}", describe(other.params), name_of(other.rejection->reason),
                                 other.rejection->detail));
  }
  for (const std::string& warning : query.warnings) line("warning", warning);
}

}  // namespace

std::string render_text(const Explanation& explanation) {
  std::string out;
  for (const ExplainedQuery& query : explanation.queries) {
    write_query(query, out);
    out += '\n';
  }
  for (const ExplainedMetric& metric : explanation.metrics)
    out += fmt::format("metric {}: {}\n", metric.plan.name, describe(metric));
  for (std::size_t index = 0; index < explanation.tables.size(); ++index) {
    const ExplainedTable& table = explanation.tables[index];
    out += fmt::format("table {}: {}\n  {}\n", index + 1, to_promql(*table.plan.expr), describe(table));
    if (!table.note.empty()) out += fmt::format("  {}\n", table.note);
    if (table.readers > 1) out += fmt::format("  share_tables: read in {} places\n", table.readers);
  }
  if (!explanation.panels.empty()) out += '\n' + render_panels(explanation.panels);
  return out + describe_memory(explanation);
}

std::string describe_memory(const Explanation& explanation) {
  const PredictedMemory& memory = explanation.memory;
  std::string out = fmt::format("memory: {} of {} ({} for active series, {} for tables)",
                                describe_bytes(memory.total_bytes()), describe_bytes(memory.limit_bytes),
                                describe_bytes(memory.head_bytes), describe_bytes(memory.table_bytes));
  if (memory.assumed_bytes() >= 1)
    out +=
        fmt::format(", of which {} is a guess for want of a profile", describe_bytes(memory.assumed_bytes()));
  return out + '\n';
}

}  // namespace sketchcar
