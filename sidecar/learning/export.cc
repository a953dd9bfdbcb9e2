#include "sidecar/learning/export.h"

#include <yaml-cpp/emitter.h>

#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

std::string to_yaml(const std::vector<QuerySettings>& queries) {
  YAML::Emitter out;
  out << YAML::BeginMap << "queries" << YAML::BeginSeq;
  for (const QuerySettings& query : queries) {
    if (!query.is_learned) continue;
    out << YAML::BeginMap << "expr" << query.expr << "step" << format_duration(query.options.step)
        << "runs_per_minute" << fmt::format("{:.3g}", query.runs_per_minute) << YAML::EndMap;
  }
  out << YAML::EndSeq << YAML::EndMap << YAML::Newline;
  return out.c_str();
}

}  // namespace

HttpResponse export_learned(const Planning& planning) {
  const std::shared_ptr<const RunningPlan> plan = planning.running();
  if (!plan) return text_response(503, "there is no plan yet; /-/ready says why");
  return {200,
          {{"Content-Type", "text/plain; charset=utf-8"}, {"X-Content-Type-Options", "nosniff"}},
          to_yaml(plan->workload->queries)};
}

}  // namespace sketchcar
