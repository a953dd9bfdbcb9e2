#include "sidecar/cli/doctor_survey.h"

#include <algorithm>

#include "promql/model/time_text.h"
#include "sidecar/engine/engine.h"
#include "sidecar/http/api_reply.h"
#include "sidecar/security/probe.h"
#include "sidecar/upstream/relabeling.h"
#include "sidecar/upstream/remote_stores.h"

namespace sketchcar {
namespace {

std::optional<Millis> duration_at(const Json& data, const char* key) {
  const Result<Millis> duration = parse_duration(text_at(data, key));
  return duration.ok() ? std::optional(*duration) : std::nullopt;
}

Status read_status(HttpClient& upstream, Survey& survey) {
  if (!survey.facts.shows_config) return {};
  ASSIGN_OR_RETURN(const Json flags, fetch_data(upstream, "/api/v1/status/flags"));
  // Prometheus 3 has a flag for it, and 2 a feature.
  survey.is_agent = text_at(flags, "agent") == "true" ||
                    (',' + survey.facts.unsafe_features + ',').find(",agent,") != std::string::npos;
  survey.flush_deadline = duration_at(flags, "storage.remote.flush-deadline");
  ASSIGN_OR_RETURN(const Json run, fetch_data(upstream, "/api/v1/status/runtimeinfo"));
  survey.retention = duration_at(run, "storageRetention");
  return {};
}

std::optional<OwnMetrics> fetch_own_metrics(HttpClient& upstream) {
  const Result<HttpResponse> reply = upstream.send({.method = "GET", .target = "/metrics"});
  if (!reply.ok() || reply->status != 200) return std::nullopt;
  OwnMetrics own = parse_own_metrics(reply->body);
  return own.shows_storage ? std::optional(std::move(own)) : std::nullopt;
}

Status check_access(HttpClient& upstream, Millis now) {
  const TimeRange window = AccessProbe::window_before(now);
  ASSIGN_OR_RETURN(const std::set<std::string> label_names, fetch_label_names(upstream, window));
  const Result<View> view = AccessProbe(window, label_names, {}).ask(upstream, Identity());
  return view.ok() ? Status() : view.error();
}

Status sort_metrics(HttpClient& upstream, const ExternalLabels& external_labels, Millis now, Survey& survey) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, fetch_metric_names(upstream, {}));
  FidelityCheck fidelity(&upstream);
  RETURN_IF_ERROR(fidelity.refresh({.external_labels = external_labels}, now));
  survey.ambiguous = fidelity.ambiguous();
  const Exclusions::Rule relabeled = relabeled_metrics(survey.entry.value_or(RemoteWriteEntry()).rules);
  for (const std::string& name : names) {
    if (std::string reason = relabeled(name); !reason.empty()) {
      survey.relabeled[name] = std::move(reason);
      survey.ambiguous.erase(name);
    } else if (!survey.ambiguous.contains(name)) {
      survey.held.push_back(name);
    }
  }
  return {};
}

void take_sample(HttpClient& upstream, const ExternalLabels& external_labels, Millis now, Survey& survey) {
  const std::optional<HeadStats> head = fetch_head_stats(upstream);
  if (!head || head->span.empty() || survey.held.empty()) {
    survey.remote_read = try_remote_read(upstream, now);
    return;
  }
  const Millis oldest = survey.own ? survey.own->past.oldest_time : head->span.first;
  survey.history = head->span.last - std::min(oldest, head->span.first);
  const std::size_t left_out = survey.relabeled.size() + survey.ambiguous.size();
  const Result<Footprint> footprint =
      measure_footprint(upstream, *head, survey.held, left_out, external_labels);
  if (!footprint.ok()) {
    survey.remote_read = footprint.error();
  } else if (footprint->sampled_series > 0) {
    survey.footprint = *footprint;
  }
}

}  // namespace

Result<Survey> survey_upstream(HttpClient& upstream, const Settings& settings, Millis now) {
  Survey survey;
  ASSIGN_OR_RETURN(survey.facts, fetch_facts(upstream, configured_dialect(settings)));
  RETURN_IF_ERROR(read_status(upstream, survey));
  const UpstreamFacts& facts = survey.facts;
  if (survey.is_agent || !facts.has_remote_read) return survey;

  for (const RemoteWriteEntry& entry : facts.remote_writes) {
    if (writes_to(entry, settings.listen.port)) survey.entry = entry;
  }
  survey.own = fetch_own_metrics(upstream);
  ASSIGN_OR_RETURN(survey.stores, fetch_remote_stores(upstream, facts));
  survey.access = check_access(upstream, now);
  const ExternalLabels external_labels = settings.ingest.external_labels.value_or(facts.external_labels);
  const Status sorted = sort_metrics(upstream, external_labels, now, survey);
  if (is_outage(sorted)) return sorted.error();
  if (survey.access.ok()) survey.access = sorted;
  take_sample(upstream, external_labels, now, survey);
  return survey;
}

}  // namespace sketchcar
