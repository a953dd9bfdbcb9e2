#include "sidecar/api/explain.h"

#include "promql/model/allowance.h"
#include "promql/model/time_text.h"
#include "sidecar/api/errors.h"
#include "sidecar/api/query_limits.h"
#include "sidecar/api/query_parameters.h"
#include "sidecar/planning/formats.h"

namespace sketchcar {
namespace {

Result<std::optional<Millis>> read_step(std::string_view text) {
  if (text.empty()) return std::optional<Millis>();
  const Result<Millis> step = parse_api_duration(text);
  if (step.ok() && *step > 0) return std::optional(*step);
  return make_error(ErrorCode::kBadData, R"(invalid parameter "step": "{}" is not a positive duration)",
                    text);
}

Result<HttpResponse> explanation_for(const Planning& planning, const RunningPlan& plan,
                                     const LimitSettings& limits, const HttpRequest& request) {
  const std::shared_ptr<Allowance> allowance = request.caller.new_allowance();
  ASSIGN_OR_RETURN(const Form form, read_form(request));
  ASSIGN_OR_RETURN(const PlanFormat format,
                   plan_format(form.get("format").empty() ? "text" : form.get("format")));
  ASSIGN_OR_RETURN(const std::optional<Millis> step, read_step(form.get("step")));
  std::shared_ptr<const Explanation> explanation = plan.optimized.explanation;
  if (const std::string_view query = form.get("query"); !query.empty()) {
    // Other faults are for the explanation to tell.
    const Result<ExprPtr> parsed = parse_within(limits, query, plan.dialect.version, allowance.get());
    if (!parsed.ok() && (parsed.error().code == ErrorCode::kTooLarge || allowance->is_spent()))
      return parsed.error();
    ASSIGN_OR_RETURN(explanation, planning.explain(plan, query, step, request));
  }
  // The text quotes the request, so a browser must never take it for a page.
  return HttpResponse{
      200,
      {{"Content-Type", std::string(format.content_type)}, {"X-Content-Type-Options", "nosniff"}},
      format.render(*explanation)};
}

}  // namespace

HttpResponse explain(const Planning& planning, const Engine& engine, const LimitSettings& limits,
                     const HttpRequest& request) {
  const std::shared_ptr<const RunningPlan> plan = planning.running();
  Result<HttpResponse> response =
      plan ? explanation_for(planning, *plan, limits, request) : engine.why_not_set_up();
  return response.ok() ? *std::move(response) : error_response(response.error());
}

}  // namespace sketchcar
