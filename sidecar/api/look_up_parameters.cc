#include "sidecar/api/look_up_parameters.h"

#include <algorithm>
#include <charconv>

#include "promql/model/ascii.h"
#include "promql/model/time_text.h"
#include "promql/model/utf8.h"
#include "sidecar/api/query_limits.h"
#include "sidecar/api/query_parameters.h"

namespace sketchcar {
namespace {

Result<Millis> read_time(const Form& form, std::string_view name, Millis unset) {
  // Prometheus's own client sends these for no bound.
  constexpr std::string_view kUnbounded[] = {"-292273086-05-16T16:47:06Z",
                                             "292277025-08-18T07:12:54.999999999Z"};
  const std::string_view text = form.get(name);
  if (text == kUnbounded[0] || text == kUnbounded[1])
    return text == kUnbounded[0] ? kStartOfTime : kEndOfTime;
  const Result<Millis> time = text.empty() ? unset : parse_api_time(text);
  if (time.ok()) return std::clamp(*time, kStartOfTime, kEndOfTime);
  return make_error(ErrorCode::kBadData, "invalid parameter \"{0}\": invalid time value for '{0}': {1}", name,
                    time.error().message);
}

/// Prometheus 3 takes any name in a path as "U__", with "__" for an underscore and "_HEX_" for a code point.
std::string unescaped(const std::string& name) {
  std::string text;
  for (std::size_t at = 3; at < name.size();) {
    const std::size_t end = name[at] == '_' ? name.find('_', at + 1) : at;
    if (end == std::string::npos) return name;
    if (end <= at + 1) {
      text += name[at];
    } else {
      std::uint32_t code = 0;
      const auto [stop, error] = std::from_chars(name.data() + at + 1, name.data() + end, code, 16);
      if (error != std::errc() || stop != name.data() + end || code > kLastCodePoint || is_surrogate(code))
        return name;
      append_utf8(text, code);
    }
    at = end + 1;
  }
  return text;
}

Result<std::string> read_label_name(std::string_view target, PrometheusVersion version) {
  constexpr std::string_view kBefore = "/api/v1/label/";
  const std::string_view rest = path_of(target).substr(kBefore.size());
  ASSIGN_OR_RETURN(std::string name, percent_decode(rest.substr(0, rest.find('/'))));
  if (version.major >= 3 && name.starts_with("U__")) name = unescaped(name);
  const bool is_valid =
      !name.empty() &&
      (version.major >= 3 ? is_valid_utf8(name)
                          : !is_digit(name[0]) && std::ranges::all_of(name, is_word_character));
  if (is_valid) return name;
  return make_error(ErrorCode::kBadData, "invalid label name: {:?}", name);
}

Result<Selector> read_selector(std::string_view text, PrometheusVersion version, const LimitSettings& limits,
                               Allowance& allowance) {
  const auto invalid = [](std::string_view cause) {
    return make_error(ErrorCode::kBadData, "invalid parameter \"match[]\": {}", cause);
  };
  const Result<ExprPtr> expr = parse_within(limits, text, version, &allowance);
  if (!expr.ok())
    return expr.error().code == ErrorCode::kBadData ? invalid(expr.error().message) : expr.error();
  const auto* vector = (*expr)->as<VectorSelector>();
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  if (vector == nullptr || vector->shift.offset != 0 || vector->shift.anchor != TimeShift::Anchor::kNone ||
      text[start] == '(')
    return invalid("it must be a series selector, such as up{job=\"api\"}");
  return vector->selector;
}

}  // namespace

Result<LookUpParameters> parse_look_up_parameters(const HttpRequest& request, LookUp::Kind kind,
                                                  PrometheusVersion version, const LimitSettings& limits,
                                                  Allowance& allowance) {
  ASSIGN_OR_RETURN(const Form form, read_form(request));
  LookUpParameters parameters{{.kind = kind}};
  LookUp& look_up = parameters.look_up;
  if (kind == LookUp::Kind::kLabelValues) {
    ASSIGN_OR_RETURN(look_up.label, read_label_name(request.target, version));
  }
  if (version >= PrometheusVersion{2, 51}) {
    ASSIGN_OR_RETURN(parameters.limit, read_limit(form.get("limit")));
  }
  ASSIGN_OR_RETURN(look_up.range.first, read_time(form, "start", kStartOfTime));
  ASSIGN_OR_RETURN(look_up.range.last, read_time(form, "end", kEndOfTime));
  for (const std::string_view text : form.all("match[]")) {
    ASSIGN_OR_RETURN(look_up.selectors.emplace_back(), read_selector(text, version, limits, allowance));
  }
  if (look_up.selectors.empty() && kind == LookUp::Kind::kSeries)
    return Error{ErrorCode::kBadData, "no match[] parameter provided"};
  if (look_up.selectors.empty()) look_up.selectors.emplace_back();
  return parameters;
}

}  // namespace sketchcar
