#include "sidecar/api/look_ups.h"

#include "promql/eval/answer_json.h"
#include "promql/model/time_text.h"
#include "sidecar/api/answers.h"
#include "sidecar/api/errors.h"
#include "sidecar/api/look_up_parameters.h"
#include "sidecar/api/query_parameters.h"
#include "sidecar/http/hop_headers.h"
#include "sidecar/upstream/whole_reply.h"

namespace sketchcar {
namespace {

constexpr std::chrono::seconds kPatience(20);

Status check_forwarding(const ForwardingRules& rules, TimeRange range) {
  if (!rules.why_all.empty()) return Error{ErrorCode::kUnsupported, rules.why_all};
  if (!rules.why_unaudited.empty()) return Error{ErrorCode::kUnsupported, rules.why_unaudited};
  for (const RemoteStore& store : rules.remote_stores) {
    if (range.first <= store.until)
      return Error{ErrorCode::kNotCovered, "upstream's remote_read store may add to it"};
  }
  return {};
}

/// The same look-up, from `start` on and with no limit.
Result<HttpRequest> request_from(const HttpRequest& request, Millis start) {
  ASSIGN_OR_RETURN(Form form, read_form(request));
  for (const char* name : {"start", "limit"}) form.remove(name);
  form.add("start", format_seconds(start));
  HttpRequest later{request.method, std::string(path_of(request.target)), end_to_end(request.headers), "",
                    request.caller};
  (request.method == "POST" ? later.body : later.target += '?') += form.encode();
  if (request.method == "POST") later.headers.set("Content-Type", "application/x-www-form-urlencoded");
  later.headers.remove("Accept-Encoding");
  later.headers.set("Accept", "application/json");
  return later;
}

std::string json_of(const LookUpResult& result, std::size_t limit, std::vector<std::string> warnings,
                    PrometheusVersion version) {
  std::vector<std::string_view> texts(result.texts.begin(), result.texts.end());
  std::vector<Labels> series(result.series.begin(), result.series.end());
  if (limit > 0 && texts.size() + series.size() > limit) {
    texts.resize(std::min(limit, texts.size()));
    series.resize(std::min(limit, series.size()));
    warnings.emplace_back("results truncated due to limit");
  }
  return look_up_json(texts, series, warnings, version);
}

}  // namespace

HttpResponse LookUpApi::handle(const HttpRequest& request, LookUp::Kind kind) const {
  Result<HttpResponse> answered = answer(request, kind);
  if (answered.ok()) return *std::move(answered);
  HttpResponse response =
      proxy_.upstream() != nullptr ? proxy_.forward(request) : error_response(answered.error());
  response.headers.set("X-Sketchcar-Reason", header_text(answered.error()));
  return response;
}

Result<HttpResponse> LookUpApi::answer(const HttpRequest& request, LookUp::Kind kind) const {
  const std::shared_ptr<const EngineSetup> setup = engine_.setup();
  if (!setup) return engine_.why_not_set_up();
  ASSIGN_OR_RETURN(const AnswerChoice choice, read_answer_choice(request, true));
  if (choice == AnswerChoice::kUpstream)
    return Error{ErrorCode::kUnsupported, "the request asks for an upstream answer"};
  if (settings_.trust.is_shadow && sites_ == nullptr)
    return Error{ErrorCode::kUnsupported, "trust.mode is shadow"};
  const std::shared_ptr<Allowance> allowance = request.caller.new_allowance();
  ASSIGN_OR_RETURN(
      const LookUpParameters asked,
      parse_look_up_parameters(request, kind, setup->dialect.version, settings_.limits, *allowance));
  const LookUp& look_up = asked.look_up;
  RETURN_IF_ERROR(check_forwarding(setup->forwarding, look_up.range));
  for (const Selector& selector : look_up.selectors) {
    if (selector.metric_names() && sites_ == nullptr) engine_.store().note_asked(selector, look_up.range, 0);
  }
  std::vector<std::string> warnings;
  ASSIGN_OR_RETURN(LookUpResult result, sites_ != nullptr ? sites_->look_up(look_up, request.caller, warnings)
                                                          : engine_.store().look_up(look_up, *allowance));
  if (!result.gap.empty()) warnings.push_back("this may lack some values, as " + result.gap);
  AnswerSource source = AnswerSource::kLocal;
  if (look_up.range.last > result.complete_until) {
    const bool is_in_reach = reach_.check(engine_, *proxy_.upstream()).ok();
    const Status added = is_in_reach ? add_newest(request, result) : Status();
    if (!added.ok() && reach_.check(engine_, *proxy_.upstream()).ok()) return added.error();
    if (is_in_reach && added.ok()) {
      source = AnswerSource::kMixed;
    } else {
      warnings.push_back(outage_warning(result.complete_until));
    }
  }
  HttpResponse response =
      json_response(200, json_of(result, asked.limit, std::move(warnings), setup->dialect.version));
  response.allowance = allowance;
  response.headers.add(kSourceHeader, std::string(name_of(source)));
  return response;
}

Status LookUpApi::add_newest(const HttpRequest& request, LookUpResult& result) const {
  // Parsed JSON takes many times its text.
  constexpr std::size_t kBytesPerByte = 16;
  ASSIGN_OR_RETURN(HttpRequest later, request_from(request, result.complete_until + 1));
  const auto deadline = Caller::Steady::now() + kPatience;
  later.caller.deadline = std::min(deadline, later.caller.deadline.value_or(deadline));
  const std::shared_ptr<Allowance> memory = request.caller.new_allowance();
  std::string body;
  ASSIGN_OR_RETURN(
      const HttpResponse reply,
      proxy_.upstream()->stream(later, [&](const HttpResponse&, std::string_view piece) -> Status {
        body += piece;
        return memory->keep(kBytesPerByte * piece.size());
      }));
  std::vector<std::string> warnings;
  if (reply.status == 200) RETURN_IF_ERROR(add_look_up_reply(body, result, warnings));
  if (reply.status == 200 && warnings.empty()) return {};
  return make_error(ErrorCode::kUnsupported,
                    "upstream's answer for the newest times has status {}, or a warning", reply.status);
}

}  // namespace sketchcar
