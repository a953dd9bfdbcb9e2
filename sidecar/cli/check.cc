#include "sidecar/cli/check.h"

#include "config/load.h"
#include "config/workload/source.h"
#include "optimizer/explain/explanation.h"
#include "optimizer/explain/panels.h"
#include "optimizer/planner.h"
#include "promql/parser/parser.h"
#include "sidecar/cli/sources.h"
#include "sidecar/engine/engine.h"
#include "sidecar/security/review.h"

namespace sketchcar {
namespace {

bool is_valid_in_newest(std::string_view text) {
  const Result<ExprPtr> expr = parse_query(text, kNewestKnownVersion);
  if (!expr.ok()) return expr.error().code == ErrorCode::kUnsupported;
  // It may also have been refused for its type, which no version changes.
  return !parse_query(text).ok();
}

}  // namespace

CheckReport check_queries(const Settings& settings) {
  const Dialect dialect = configured_dialect(settings);
  NoProfiles profiles;
  const Optimized optimized = optimize(settings, dialect, profiles);
  const Plan& plan = optimized.plan;
  CheckReport report;
  std::string faults;
  std::size_t local = 0;
  for (std::size_t index = 0; index < plan.queries.size(); ++index) {
    const PlannedQuery& query = plan.queries[index];
    const std::optional<Error>& why = query.why_forwarded;
    if (!why) {
      const std::vector<std::string>& reasons = optimized.explanation->queries[index].why_partly;
      report.text +=
          fmt::format("{}: {}: {}\n", query.origin, reasons.empty() ? "local" : "partly", query.text);
      for (const std::string& reason : reasons) report.text += fmt::format("    {}\n", reason);
      local += reasons.empty() ? 1 : 0;
    } else if (why->code == ErrorCode::kBadData && !settings.prometheus_version &&
               is_valid_in_newest(query.text)) {
      report.text +=
          fmt::format("{}: needs a newer Prometheus: {}\n    {}\n", query.origin, query.text, why->message);
    } else if (why->code == ErrorCode::kBadData) {
      faults += fmt::format("\n{}: {}\n    {}", query.origin, why->message, query.text);
    } else {
      report.text += fmt::format("{}: forwarded: {}\n    {}\n", query.origin, query.text, why->message);
    }
  }
  if (settings.inventory) report.text = render_panels(report_panels(settings, *optimized.explanation));
  report.text += fmt::format("{} of {} queries are local under Prometheus {}\n", local, plan.queries.size(),
                             dialect.version.to_string());
  if (settings.upstream)
    report.text +=
        "Upstream was not asked. `sketchcar plan` shows what its write relabelling or flags forward.\n";
  if (!faults.empty()) report.verdict = Error{ErrorCode::kInvalidConfig, "not valid PromQL:" + faults};
  return report;
}

Status check(const std::vector<std::string>& paths) {
  Settings settings;
  std::vector<std::string> sources;
  bool has_settings = false;
  for (const std::string& path : paths) {
    if (has_settings || is_source(path)) {
      sources.push_back(path);
    } else {
      ASSIGN_OR_RETURN(settings, load_settings(path));
      has_settings = true;
    }
  }
  RETURN_IF_ERROR(review_settings(settings));
  RETURN_IF_ERROR(add_sources(sources, settings));
  for (const std::string& note : notes_on_sources(settings)) fmt::print(stderr, "sketchcar: {}\n", note);
  const CheckReport report = check_queries(settings);
  fmt::print("{}", report.text);
  std::fflush(stdout);
  return report.verdict;
}

}  // namespace sketchcar
