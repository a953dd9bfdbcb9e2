#include "optimizer/explain/explanation.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

std::string vertex(std::string_view id, std::string_view label, std::string_view attributes) {
  std::string escaped;
  for (const char c : label) {
    if (c == '"' || c == '\\' || c == '\n') escaped += '\\';
    escaped += c == '\n' ? 'n' : c;
  }
  return fmt::format("  {} [label=\"{}\", {}];\n", id, escaped, attributes);
}

std::string label_of(const ExplainedNode& node) {
  std::string label = fmt::format("{}\n{}", node.operation, describe(node.guarantee));
  if (node.sketch) label += '\n' + describe(node.sketch->params);
  return label;
}

std::string label_of(const ExplainedQuery& query) {
  if (query.why_forwarded) return fmt::format("{}\nforwarded: {}", query.expr, *query.why_forwarded);
  std::string label = fmt::format("{}\n{:.3g} ms a panel, {}", query.expr, query.latency_ns / 1e6,
                                  describe_bytes(query.cost.bytes));
  if (!query.split.empty()) label += "\nbudget: " + query.split;
  for (const ExplainedCandidate& other : query.rejected) {
    label += fmt::format("\nrejected {}: {}", describe(other.params), name_of(other.rejection->reason));
  }
  return label;
}

void write_query(const ExplainedQuery& query, const std::string& id, std::string& out) {
  out += vertex(id, label_of(query), "shape=note");
  for (std::size_t index = 0; index < query.nodes.size(); ++index) {
    const ExplainedNode& node = query.nodes[index];
    const std::string own = fmt::format("{}_{}", id, index);
    out += vertex(own, label_of(node), "shape=box");
    for (const std::size_t operand : node.operands) out += fmt::format("  {}_{} -> {};\n", id, operand, own);
    for (const std::size_t metric : node.metrics) out += fmt::format("  m{} -> {};\n", metric, own);
    if (node.table) out += fmt::format("  t{} -> {} [style=bold];\n", *node.table, own);
    if (index + 1 == query.nodes.size()) out += fmt::format("  {} -> {};\n", own, id);
  }
}

}  // namespace

std::string render_dot(const Explanation& explanation) {
  std::string out = "digraph plan {\n  rankdir=BT;\n";
  for (std::size_t i = 0; i < explanation.metrics.size(); ++i) {
    const ExplainedMetric& metric = explanation.metrics[i];
    out += vertex(fmt::format("m{}", i), metric.plan.name + '\n' + describe(metric), "shape=cylinder");
  }
  for (std::size_t i = 0; i < explanation.tables.size(); ++i) {
    const ExplainedTable& table = explanation.tables[i];
    out += vertex(fmt::format("t{}", i), to_promql(*table.plan.expr) + '\n' + describe(table), "shape=box3d");
  }
  for (std::size_t i = 0; i < explanation.queries.size(); ++i)
    write_query(explanation.queries[i], fmt::format("q{}", i), out);
  return out + "}\n";
}

}  // namespace sketchcar
