#include "sidecar/security/probe.h"

#include <algorithm>
#include <utility>

#include "promql/model/ascii.h"
#include "promql/model/time_text.h"
#include "promql/parser/printer.h"
#include "sidecar/http/url.h"
#include "sidecar/support/json.h"

namespace sketchcar {
namespace {

constexpr Millis kStep = 15 * kSecond;
constexpr Millis kWindowLength = 15 * kMinute;
constexpr std::size_t kMaxLabelNames = 2000;
constexpr const char* kAbsentMetric = "sketchcar_access_probe";
constexpr const char* kIndexLabel = "sketchcar_probe";
constexpr const char* kAnyValue = "?";

// Only Prometheus 3 can match on other names, and the metric name has its own matcher.
bool is_plain_label_name(std::string_view name) {
  return !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, is_word_character) &&
         name != kNameLabel && name != kIndexLabel;
}

std::string count_of(const ProbedMetric& probed, std::size_t index, Millis length) {
  std::string series;
  for (const Selector& selector : probed.selectors) {
    series +=
        fmt::format("{}last_over_time({}[{}ms])", series.empty() ? "" : " or ", to_promql(selector), length);
  }
  return fmt::format(R"(count_values("{}", vector({})) * on () group_left () count({}))", kIndexLabel, index,
                     series);
}

std::string joined(std::string first, char separator, const std::string& second) {
  return second.empty() ? std::move(first) : std::move(first) + separator + second;
}

HttpRequest request_as(const Identity& caller, std::string path, const Form* form = nullptr) {
  HttpRequest request{form != nullptr ? "POST" : "GET", joined(std::move(path), '?', caller.url_parameters),
                      caller.headers};
  request.headers.set("Accept", "application/json");
  if (form == nullptr) return request;
  request.headers.set("Content-Type", "application/x-www-form-urlencoded");
  request.body = joined(form->encode(), '&', caller.form_parameters);
  return request;
}

Error not_a_result(const HttpRequest& request) {
  return make_error(ErrorCode::kUnsupported,
                    "it answers {} with something else than a result, such as a login page",
                    path_of(request.target));
}

Result<Json> fetch_data_as_caller(HttpClient& upstream, const HttpRequest& request) {
  const Result<HttpResponse> reply = upstream.send(request);
  if (!reply.ok()) return Error{ErrorCode::kUnavailable, reply.error().message};
  if (const int status = reply->status; status != 200) {
    const bool is_outage = status == 429 || (status >= 502 && status <= 504);
    return make_error(is_outage ? ErrorCode::kUnavailable : ErrorCode::kUnsupported,
                      "it answers {} with status {}", path_of(request.target), status);
  }
  Json body = Json::parse(reply->body, nullptr, /*allow_exceptions=*/false);
  if (!body.contains("data")) return not_a_result(request);
  return std::move(body["data"]);
}

/// The counts in the reply to `request`, if its absent() has just `label_names`.
Result<std::vector<std::size_t>> fetch_counts(HttpClient& upstream, const HttpRequest& request,
                                              const std::set<std::string>& label_names,
                                              std::size_t probed_metrics) {
  ASSIGN_OR_RETURN(const Json data, fetch_data_as_caller(upstream, request));
  Json asked = Json::object();
  for (const std::string& name : label_names) asked[name] = kAnyValue;
  std::vector<std::size_t> counts(probed_metrics);
  std::vector<Json> absences;
  try {
    for (const Json& row : data.at("result")) {
      const Json& labels = row.at("metric");
      if (labels.contains(kIndexLabel)) {
        counts.at(std::stoul(labels.at(kIndexLabel).get<std::string>())) =
            std::stoul(row.at("value").at(1).get<std::string>());
      } else {
        absences.push_back(labels);
      }
    }
  } catch (const std::exception&) {
    return not_a_result(request);
  }
  if (absences.size() == 1 && absences.front() == asked) return counts;
  return make_error(ErrorCode::kUnsupported, "it confines {} by labels", path_of(request.target));
}

std::string fetch_start_time(HttpClient& upstream, const Identity& caller) {
  const Result<Json> data = fetch_data_as_caller(upstream, request_as(caller, "/api/v1/status/runtimeinfo"));
  return data.ok() && data->contains("startTime") ? dump(data->at("startTime")) : "";
}

bool answers_look_ups(HttpClient& upstream, const Identity& caller, const std::string& time) {
  const Form form{{"match[]", kAbsentMetric}, {"start", time}, {"end", time}};
  const Identity asking{caller.headers, joined(form.encode(), '&', caller.url_parameters)};
  return std::ranges::all_of(
      std::array{"/api/v1/labels", "/api/v1/label/job/values", "/api/v1/series"},
      [&](const char* path) { return fetch_data_as_caller(upstream, request_as(asking, path)).ok(); });
}

}  // namespace

bool View::lies_between(const View& before, const View& after) const {
  for (std::size_t index = 0; index < counts.size(); ++index) {
    if (counts[index] < before.counts.at(index) || counts[index] > after.counts.at(index)) return false;
  }
  return server.empty() || after.server.empty() || server == after.server;
}

TimeRange AccessProbe::window_before(Millis time) {
  const Millis end = floor_to(time, kStep) - kStep;
  return {end - kWindowLength + 1, end};
}

AccessProbe::AccessProbe(TimeRange window, const std::set<std::string>& label_names,
                         std::vector<ProbedMetric> probed_metrics)
    : window_(window), probed_metrics_(std::move(probed_metrics)) {
  Selector nothing{{Matcher::equal(std::string(kNameLabel), kAbsentMetric)}};
  for (const std::string& name : label_names) {
    if (!is_plain_label_name(name) || label_names_.size() == kMaxLabelNames) continue;
    label_names_.insert(name);
    nothing.matchers.push_back(Matcher::equal(name, kAnyValue));
  }
  absence_ = fmt::format("absent({})", to_promql(nothing));
  for (std::size_t index = 0; index < probed_metrics_.size(); ++index)
    counts_ += " or " + count_of(probed_metrics_[index], index, window.length());
}

Result<View> AccessProbe::ask(HttpClient& upstream, const Identity& caller) const {
  const std::string time = format_seconds(window_.last);
  const Form range{{"query", absence_}, {"start", time}, {"end", time}, {"step", format_seconds(kStep)}};
  RETURN_IF_ERROR(fetch_counts(upstream, request_as(caller, "/api/v1/query_range", &range), label_names_, 0));
  // These two take any failure for a refusal. A query follows them, so that an outage is not mistaken for
  // one.
  std::string server = fetch_start_time(upstream, caller);
  const bool may_look_up = answers_look_ups(upstream, caller, time);
  const Form instant{{"query", absence_ + counts_}, {"time", time}};
  ASSIGN_OR_RETURN(std::vector<std::size_t> counts,
                   fetch_counts(upstream, request_as(caller, "/api/v1/query", &instant), label_names_,
                                probed_metrics_.size()));
  return View{std::move(counts), std::move(server), may_look_up};
}

Result<std::set<std::string>> fetch_label_names(HttpClient& upstream, TimeRange window) {
  const Form form{{"start", format_seconds(window.first)}};
  const Result<Json> data = fetch_data_as_caller(upstream, request_as({}, "/api/v1/labels?" + form.encode()));
  std::set<std::string> names;
  if (!data.ok() && data.error().code == ErrorCode::kUnavailable) return data.error();
  if (!data.ok()) return names;
  for (const Json& name : *data) {
    if (name.is_string()) names.insert(name.get<std::string>());
  }
  return names;
}

}  // namespace sketchcar
