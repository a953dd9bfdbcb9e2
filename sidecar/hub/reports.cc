#include "sidecar/hub/reports.h"

#include <algorithm>

#include "optimizer/explain/explanation.h"
#include "promql/model/seconds.h"
#include "promql/model/time_text.h"
#include "promql/parser/printer.h"
#include "sidecar/engine/engine.h"
#include "sidecar/hub/broker_feed.h"
#include "sidecar/support/exposition.h"
#include "sidecar/support/json.h"
#include "sidecar/support/version.h"

namespace sketchcar {
namespace {

std::string hex(std::uint64_t id) { return fmt::format("{:016x}", id); }

std::string_view kind_of(const StreamPlan& stream) {
  constexpr std::array<std::string_view, 4> kNames = {"points", "series_windows", "group_windows",
                                                      "sketch_windows"};
  return kNames.at(static_cast<std::size_t>(stream.kind));
}

Json describe(const StreamPlan& stream) {
  return {{"id", hex(stream.id())},
          {"kind", kind_of(stream)},
          {"expr", to_promql(*stream.expr)},
          {"length_seconds", to_seconds(stream.length)},
          {"history_seconds", to_seconds(stream.history)},
          {"family", name_of(stream.sketch.family)},
          {"max_epsilon", stream.max_epsilon}};
}

Json describe(const HubChoice& choice) {
  const auto or_null = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  Json report = {{"family", name_of(choice.params.family)},
                 {"params", Json::object()},
                 {"profile",
                  {{"groups", or_null(choice.profile.groups)},
                   {"l1", or_null(choice.profile.l1)},
                   {"smallest", or_null(choice.profile.smallest)}}},
                 {"rejected", Json::array()}};
  for (const auto& [name, value] : parameters_of(choice.params)) {
    report["params"][std::string(name)] =
        name == "alpha" ? Json(value) : Json(static_cast<std::uint32_t>(value));
  }
  if (choice.rejected) {
    const auto& [family, rejection] = *choice.rejected;
    report["rejected"].push_back(
        {{"family", name_of(family)}, {"reason", name_of(rejection.reason)}, {"detail", rejection.detail}});
  }
  return report;
}

Json describe(const HubPlanning& planning, std::size_t shards) {
  Json report = {{"plan", hex(planning.plan.id())}, {"streams", Json::array()}, {"queries", Json::array()}};
  for (const StreamPlan& stream : planning.plan.streams) report["streams"].push_back(describe(stream));
  for (std::size_t i = 0; i < planning.queries.size(); ++i) {
    const PlannedQuery& query = planning.queries[i];
    Json streams = Json::array();
    for (const std::uint64_t id : planning.query_streams[i]) streams.push_back(hex(id));
    report["queries"].push_back(
        {{"expr", query.text},
         {"origin", query.origin},
         {"shard", i % shards},
         {"streams", streams},
         {"why_declined", query.why_forwarded ? Json(query.why_forwarded->message) : Json()}});
    report["queries"].back().update(describe(planning.choices[i]));
  }
  return report;
}

Json describe(const EdgeStatus& edge, const EdgeTraffic& traffic, Millis now) {
  return {{"id", edge.id},
          {"alive", edge.is_alive},
          {"heard_at", edge.heard_at ? Json(to_seconds(*edge.heard_at)) : Json()},
          {"lag_seconds", edge.front ? Json(to_seconds(now - *edge.front)) : Json()},
          {"frames", traffic.frames},
          {"bytes", traffic.bytes},
          {"resyncs", traffic.resyncs},
          {"memory_bytes", edge.memory_bytes}};
}

std::string in_words(const StreamPlan& stream) {
  return fmt::format("{} of {}: {}, every {} for {}, {}", kind_of(stream), to_promql(*stream.expr),
                     name_of(stream.sketch.family), format_duration(stream.length),
                     format_duration(stream.history),
                     stream.max_epsilon >= 1 ? "epsilon as each edge sets it"
                                             : fmt::format("epsilon at most {:.3g}", stream.max_epsilon));
}

std::string as_text(const HubPlanning& planning, std::size_t shards) {
  std::string text =
      fmt::format("Hub plan {}, with {} streams\n", hex(planning.plan.id()), planning.plan.streams.size());
  for (std::size_t i = 0; i < planning.queries.size(); ++i) {
    const PlannedQuery& query = planning.queries[i];
    text += fmt::format("\n{}\n", query.text);
    if (shards > 1) text += fmt::format("  on shard {}\n", i % shards);
    if (query.why_forwarded) text += fmt::format("  declined: {}\n", query.why_forwarded->message);
    if (const auto& rejected = planning.choices[i].rejected)
      text += fmt::format("  rejected {}: {}\n", name_of(rejected->first), rejected->second.detail);
    for (const StreamPlan& stream : planning.plan.streams) {
      if (planning.query_streams[i].contains(stream.id())) text += fmt::format("  {}\n", in_words(stream));
    }
  }
  return text;
}

std::string as_dot(const HubPlanning& planning) {
  std::string text = "digraph hub {\n  rankdir=LR;\n";
  for (const StreamPlan& stream : planning.plan.streams) {
    text += fmt::format("  s{} [shape=box, label={}];\n", hex(stream.id()), dump(in_words(stream)));
  }
  for (std::size_t i = 0; i < planning.queries.size(); ++i) {
    text += fmt::format("  q{} [label={}];\n", i, dump(planning.queries[i].text));
    for (const std::uint64_t id : planning.query_streams[i])
      text += fmt::format("  s{} -> q{};\n", hex(id), i);
  }
  return text + "}\n";
}

}  // namespace

std::string hub_metrics(const HubEngine& engine, Millis now) {
  ExposedMetric alive("sketchcar_edge_alive", "gauge",
                      "Whether the edge was heard within hub.silence_limit.");
  ExposedMetric frames("sketchcar_edge_frames_total", "counter", "Frames received.");
  ExposedMetric bytes("sketchcar_edge_bytes_total", "counter", "Bytes in the frames received.");
  ExposedMetric resyncs("sketchcar_edge_resyncs_total", "counter", "Resyncs asked of the edge.");
  ExposedMetric lag("sketchcar_edge_lag_seconds", "gauge", "How far the edge's samples trail the clock.");
  const std::map<std::string, EdgeTraffic> all_traffic = engine.traffic();
  for (const EdgeStatus& edge : engine.hub().edge_statuses()) {
    const Labels labels{{"edge", edge.id}};
    const EdgeTraffic& traffic = all_traffic.at(edge.id);
    alive.add(labels, edge.is_alive ? 1 : 0);
    frames.add(labels, static_cast<double>(traffic.frames));
    bytes.add(labels, static_cast<double>(traffic.bytes));
    resyncs.add(labels, static_cast<double>(traffic.resyncs));
    if (edge.front) lag.add(labels, to_seconds(now - *edge.front));
  }
  return alive.text() + frames.text() + bytes.text() + resyncs.text() + lag.text();
}

std::string hub_status_json(const Settings& settings, const HubEngine& engine, const BrokerFeed* feed,
                            Millis now) {
  Json report = describe(*engine.planning(), settings.hub->shards);
  report["version"] = kVersion;
  report["settled"] = feed == nullptr || feed->is_current();
  report["shard"] = settings.hub->shard;
  report["broker"] =
      feed != nullptr ? Json{{"url", feed->name()}, {"error", text_or_null(feed->error())}} : Json();
  const StorageStatus storage = engine.storage_status();
  report["storage"] = {{"snapshot_bytes", storage.snapshot_bytes},
                       {"log_bytes", storage.log_bytes},
                       {"failures", storage.failures},
                       {"last_error", text_or_null(storage.last_error)}};
  const std::map<std::string, EdgeTraffic> traffic = engine.traffic();
  for (const EdgeStatus& edge : engine.hub().edge_statuses()) {
    report["edges"].push_back(describe(edge, traffic.at(edge.id), now));
  }
  return dump(report);
}

std::string hub_plan_report(const Settings& settings, std::string_view format) {
  const HubPlanning planning = plan_hub(settings, configured_dialect(settings));
  if (format == "json") return dump(describe(planning, settings.hub->shards), 2) + "\n";
  return format == "dot" ? as_dot(planning) : as_text(planning, settings.hub->shards);
}

}  // namespace sketchcar
