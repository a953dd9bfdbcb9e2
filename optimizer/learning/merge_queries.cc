#include "optimizer/learning/merge_queries.h"

#include <set>

#include "precompute/query_shape.h"
#include "promql/parser/parser.h"

namespace sketchcar {
namespace {

// Saved queries are merged before upstream has told its version, and each major one has syntax of its own.
std::string shape_of(const std::string& text) {
  for (const PrometheusVersion version : {PrometheusVersion{}, PrometheusVersion{2, 55}}) {
    if (const Result<ExprPtr> expr = parse_query(text, version); expr.ok()) return query_shape(**expr);
  }
  return text;
}

}  // namespace

std::vector<QuerySettings> merge_queries(std::vector<QuerySettings> configured,
                                         const std::vector<QuerySettings>& learned,
                                         const QueryOptions& defaults) {
  if (learned.empty()) return configured;
  std::set<std::string> taken;
  for (const QuerySettings& query : configured) taken.insert(shape_of(query.expr));
  for (const QuerySettings& query : learned) {
    if (taken.contains(shape_of(query.expr))) continue;
    QuerySettings& added = configured.emplace_back(query);
    added.is_learned = true;
    added.options = defaults;
    if (query.options.step > 0) added.options.step = query.options.step;
  }
  return configured;
}

}  // namespace sketchcar
