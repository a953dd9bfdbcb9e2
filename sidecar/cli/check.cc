#include "sidecar/cli/check.h"

#include "config/load.h"
#include "optimizer/planner.h"
#include "sidecar/engine.h"

namespace sketchcar {

CheckReport check_queries(const Settings& settings) {
  const Dialect dialect = configured_dialect(settings);
  const Plan plan = make_plan(settings, dialect);
  CheckReport report;
  std::string faults;
  std::size_t local = 0;
  for (const PlannedQuery& query : plan.queries) {
    const std::optional<Error>& why = query.why_forwarded;
    if (!why) {
      report.text += fmt::format("{}: local: {}\n", query.origin, query.text);
      ++local;
    } else if (why->code == ErrorCode::kBadData) {
      faults += fmt::format("\n{}: {}\n    {}", query.origin, why->message, query.text);
    } else {
      report.text += fmt::format("{}: forwarded: {}\n    {}\n", query.origin, query.text, why->message);
    }
  }
  report.text += fmt::format("{} of {} queries are local under Prometheus {}\n", local, plan.queries.size(),
                             dialect.version.to_string());
  if (!faults.empty()) report.verdict = Error{ErrorCode::kInvalidConfig, "not valid PromQL:" + faults};
  return report;
}

Status check(const std::string& path) {
  ASSIGN_OR_RETURN(const Settings settings, load_settings(path));
  const CheckReport report = check_queries(settings);
  fmt::print("{}", report.text);
  std::fflush(stdout);
  return report.verdict;
}

}  // namespace sketchcar
