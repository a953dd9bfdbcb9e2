#include "sidecar/api/query_parameters.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "promql/model/ascii.h"
#include "promql/model/number_text.h"
#include "promql/model/splitting.h"
#include "promql/model/time_text.h"
#include "sidecar/api/query_limits.h"
#include "sidecar/http/url.h"

namespace sketchcar {
namespace {

constexpr Millis kMaxSteps = 11'000;
// Prometheus counts some times in nanoseconds, which overflow not far beyond this.
constexpr Millis kMaxTime = 9'000'000'000 * kSecond;

Error invalid(std::string_view parameter, std::string_view cause) {
  return make_error(ErrorCode::kBadData, "invalid parameter \"{}\": {}", parameter, cause);
}

template <typename T>
Result<T> as_parameter(std::string_view parameter, Result<T> value) {
  if (value.ok() || value.error().code != ErrorCode::kBadData) return value;
  return invalid(parameter, value.error().message);
}

Result<Grid> read_instant(const Form& form, PrometheusVersion version, Millis now) {
  const std::string_view text = form.get("time");
  const Result<Millis> time = text.empty() ? now : parse_api_time(text);
  if (time.ok()) return Grid{.start = *time, .count = 1};
  return invalid("time", fmt::format("{} time value for 'time': {}",
                                     version.major >= 3 ? "invalid" : "Invalid", time.error().message));
}

Status read_range(const Form& form, QueryParameters& parameters) {
  ASSIGN_OR_RETURN(const Millis start, as_parameter("start", parse_api_time(form.get("start"))));
  ASSIGN_OR_RETURN(const Millis end, as_parameter("end", parse_api_time(form.get("end"))));
  if (end < start) return invalid("end", "end timestamp must not be before start time");
  ASSIGN_OR_RETURN(const Millis step, as_parameter("step", parse_api_duration(form.get("step"))));
  if (step <= 0) {
    return invalid("step",
                   "zero or negative query resolution step widths are not accepted. Try a positive integer");
  }
  const Millis steps = (end - start) / step;
  if (steps > kMaxSteps) {
    return Error{ErrorCode::kBadData,
                 "exceeded maximum resolution of 11,000 points per timeseries. Try decreasing the query "
                 "resolution (?step=XX)"};
  }
  parameters.grid = {start, step, static_cast<std::size_t>(steps) + 1};
  parameters.end = end;
  return {};
}

Result<std::optional<Millis>> read_lookback(std::string_view text) {
  const Result<Millis> lookback = text.empty() ? Millis{0} : parse_api_duration(text);
  if (!lookback.ok()) {
    return make_error(ErrorCode::kBadData, "error parsing lookback delta duration: {}",
                      lookback.error().message);
  }
  // It is not the default, as 0 is, though it is cut to that.
  if (*lookback == 0 && parse_float(text).value_or(0) > 0)
    return Error{ErrorCode::kUnsupported, "a lookback under a millisecond is not evaluated locally"};
  return *lookback > 0 ? std::optional(*lookback) : std::nullopt;
}

Result<ExprPtr> read_expr(const Form& form, QueryKind kind, PrometheusVersion version,
                          const LimitSettings& limits, Allowance& allowance) {
  Result<ExprPtr> expr = parse_within(limits, form.get("query"), version, &allowance);
  if (kind == QueryKind::kInstant) return as_parameter("query", std::move(expr));
  if (expr.ok() && ((*expr)->type == ValueType::kMatrix || (*expr)->type == ValueType::kString)) {
    expr = make_error(ErrorCode::kBadData,
                      "invalid expression type \"{}\" for range query, must be Scalar or instant Vector",
                      (*expr)->type == ValueType::kMatrix ? "range vector" : "string");
  }
  return version > PrometheusVersion{2, 42} ? as_parameter("query", std::move(expr)) : expr;
}

}  // namespace

Result<std::size_t> read_limit(std::string_view text) {
  if (text.empty()) return std::size_t{0};
  const std::string_view number = text.substr(text.starts_with('+') ? 1 : 0);
  const char* end = number.data() + number.size();
  std::int64_t limit = 0;
  const auto [stop, error] = std::from_chars(number.data(), end, limit);
  if (error != std::errc() || stop != end) {
    const char* cause = error == std::errc::result_out_of_range ? "value out of range" : "invalid syntax";
    return invalid("limit", fmt::format("strconv.Atoi: parsing \"{}\": {}", text, cause));
  }
  if (limit < 0) return invalid("limit", "limit must be non-negative");
  return static_cast<std::size_t>(limit);
}

Result<Form> read_form(const HttpRequest& request) {
  Form form;
  std::string_view content_type = request.headers.get("Content-Type");
  const std::string_view media_type = trim_blanks(take_until(content_type, ';'));
  if (equals_ignoring_case(media_type, "multipart/form-data")) {
    return Error{ErrorCode::kUnsupported, "multipart forms are not read; send a URL-encoded one"};
  }
  if (request.method == "POST" && equals_ignoring_case(media_type, "application/x-www-form-urlencoded")) {
    RETURN_IF_ERROR(form.parse(request.body));
  }
  RETURN_IF_ERROR(form.parse(query_of(request.target)));
  return form;
}

Caller caller_of(const HttpRequest& request) {
  Caller caller = request.caller;
  const std::string_view path = path_of(request.target);
  if (path != "/api/v1/query" && path != "/api/v1/query_range") return caller;
  const Result<Form> form = read_form(request);
  if (!form.ok() || form->get("timeout").empty()) return caller;
  // A bad one is for whoever answers to refuse.
  if (const Result<Millis> timeout = parse_api_duration(form->get("timeout")); timeout.ok()) {
    const auto deadline =
        Caller::Steady::now() + std::chrono::milliseconds(std::clamp<Millis>(*timeout, 0, kDay));
    caller.deadline = std::min(deadline, caller.deadline.value_or(deadline));
  }
  return caller;
}

Result<AnswerChoice> read_answer_choice(const HttpRequest& request, bool approximates_alerts) {
  constexpr std::string_view kParameter = "sketchcar_answer";
  constexpr std::pair<std::string_view, AnswerChoice> kChoices[] = {
      {"approximate", AnswerChoice::kApproximate},
      {"exact", AnswerChoice::kExact},
      {"upstream", AnswerChoice::kUpstream},
      {"lower", AnswerChoice::kLower},
      {"upper", AnswerChoice::kUpper}};
  const Result<Form> form = read_form(request);
  std::string_view word = form.ok() ? form->get(kParameter) : "";
  if (word.empty()) word = request.headers.get("X-Sketchcar-Answer");
  if (word.empty()) {
    const bool is_alert = equals_ignoring_case(request.headers.get("FromAlert"), "true");
    return is_alert && !approximates_alerts ? AnswerChoice::kExact : AnswerChoice::kApproximate;
  }
  for (const auto& [name, choice] : kChoices) {
    if (equals_ignoring_case(word, name)) return choice;
  }
  return invalid(kParameter, fmt::format("{:?} is not one of approximate, exact, upstream, lower, upper",
                                         word.substr(0, 100)));
}

Result<QueryParameters> parse_query_parameters(const HttpRequest& request, QueryKind kind,
                                               PrometheusVersion version, Millis now,
                                               const LimitSettings& limits) {
  ASSIGN_OR_RETURN(const Form form, read_form(request));
  QueryParameters parameters{.kind = kind};
  if (version >= PrometheusVersion{3, 2}) {
    ASSIGN_OR_RETURN(parameters.limit, read_limit(form.get("limit")));
  }
  if (kind == QueryKind::kRange) {
    RETURN_IF_ERROR(read_range(form, parameters));
  } else {
    ASSIGN_OR_RETURN(parameters.grid, read_instant(form, version, now));
  }
  if (const std::string_view timeout = form.get("timeout"); !timeout.empty()) {
    ASSIGN_OR_RETURN(parameters.timeout, as_parameter("timeout", parse_api_duration(timeout)));
  }
  if (version >= PrometheusVersion{2, 43}) {
    ASSIGN_OR_RETURN(parameters.lookback, read_lookback(form.get("lookback_delta")));
  }
  const std::shared_ptr<Allowance> allowance = request.caller.new_allowance();
  ASSIGN_OR_RETURN(parameters.expr, read_expr(form, kind, version, limits, *allowance));
  parameters.allowance = allowance;
  parameters.text = form.get("query");
  parameters.wants_stats = !form.get("stats").empty();

  if (std::abs(parameters.grid.start) > kMaxTime || std::abs(parameters.end.value_or(0)) > kMaxTime) {
    return Error{ErrorCode::kUnsupported, "the time is out of range; it is read as seconds since 1970"};
  }
  return parameters;
}

}  // namespace sketchcar
