#include "sidecar/hub/reports.h"

#include "optimizer/explain/explanation.h"
#include "precompute/query_shape.h"
#include "promql/model/seconds.h"
#include "promql/model/time_text.h"
#include "promql/parser/printer.h"
#include "sidecar/support/exposition.h"
#include "sidecar/support/json.h"

namespace sketchcar {
namespace {

std::string hex(std::uint64_t id) { return fmt::format("{:016x}", id); }

std::string_view kind_of(const PartPlan& stream) {
  constexpr std::array<std::string_view, 4> kNames = {"points", "series_windows", "group_windows",
                                                      "sketch_windows"};
  return kNames.at(static_cast<std::size_t>(stream.kind));
}

/// Those that every site pushes, by id.
std::map<std::uint64_t, const PartPlan*> main_streams(const HubQuery& query) {
  std::map<std::uint64_t, const PartPlan*> streams;
  for (const HubStream& stream : query.streams) {
    if (stream.need == HubStream::Need::kAll) streams.emplace(stream.plan.id(), &stream.plan);
  }
  return streams;
}

/// Why a pinned family is not used, if it is not.
std::optional<Rejection> rejection_of(const HubQuery& query) {
  const Family pinned = query.settings.options.family.value_or(Family::kExact);
  const auto is_pinned = [&](const auto& one) { return one.plan.sketch.family == pinned; };
  if (pinned == Family::kExact || std::ranges::any_of(query.streams, is_pinned) ||
      std::ranges::any_of(query.split.parts, is_pinned))
    return std::nullopt;
  if (query.settings.options.target.is_exact())
    return Rejection{Rejection::Reason::kTargetNotSatisfied, "the target admits only exact answers"};
  return Rejection{Rejection::Reason::kUnsupportedComposition,
                   "no part of the query can use it across sites within the target"};
}

Json describe(const PartPlan& stream) {
  return {{"id", hex(stream.id())},
          {"kind", kind_of(stream)},
          {"expr", to_promql(*stream.expr)},
          {"length_seconds", to_seconds(stream.length)},
          {"history_seconds", to_seconds(stream.history)},
          {"family", name_of(stream.sketch.family)},
          {"max_epsilon", stream.max_epsilon}};
}

Json describe(const HubQuery& query, std::size_t shard) {
  const auto or_null = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  const Hints& hints = query.settings.hints;
  Json report = {
      {"expr", query.settings.expr},
      {"origin", query.settings.origin},
      {"shape", query.expr.ok() ? Json(query_shape(**query.expr)) : Json()},
      {"shard", shard},
      {"streams", Json::array()},
      {"why_declined", query.expr.ok() ? Json() : Json(query.expr.error().message)},
      {"family", name_of(query.sketch().family)},
      {"params", Json::object()},
      {"profile",
       {{"groups", or_null(hints.groups)}, {"l1", or_null(hints.l1)}, {"smallest", or_null(hints.smallest)}}},
      {"rejected", Json::array()}};
  for (const auto& [id, stream] : main_streams(query)) report["streams"].push_back(hex(id));
  for (const auto& [name, value] : parameters_of(query.sketch()))
    report["params"][std::string(name)] =
        name == "alpha" ? Json(value) : Json(static_cast<std::uint32_t>(value));
  if (const std::optional<Rejection> rejection = rejection_of(query)) {
    report["rejected"].push_back({{"family", name_of(*query.settings.options.family)},
                                  {"reason", name_of(rejection->reason)},
                                  {"detail", rejection->detail}});
  }
  return report;
}

Json describe(const HubPlan& plan, const HubSettings& settings) {
  Json report = {{"plan", hex(plan.id)}, {"streams", Json::array()}, {"queries", Json::array()}};
  for (const auto& [id, stream] : plan.streams) {
    if (stream.need == HubStream::Need::kAll) report["streams"].push_back(describe(stream.plan));
  }
  for (std::size_t number = 0; const HubQuery& query : plan.queries)
    report["queries"].push_back(
        describe(query, query.settings.is_learned ? settings.shard : number++ % settings.shards));
  return report;
}

std::string in_words(const PartPlan& stream) {
  return fmt::format("{} of {}: {}, every {} for {}, epsilon at most {:.3g}", kind_of(stream),
                     to_promql(*stream.expr), describe(stream.sketch), format_duration(stream.length),
                     format_duration(stream.history), stream.max_epsilon);
}

std::string as_text(const HubPlan& plan, const HubSettings& settings) {
  std::string text = fmt::format("Hub plan {}\n", hex(plan.id));
  for (std::size_t number = 0; const HubQuery& query : plan.queries) {
    text += fmt::format("\n{}\n", query.settings.expr);
    if (settings.shards > 1) text += fmt::format("  on shard {}\n", number++ % settings.shards);
    if (!query.expr.ok()) text += fmt::format("  declined: {}\n", query.expr.error().message);
    if (const std::optional<Rejection> rejection = rejection_of(query))
      text += fmt::format("  rejected {}: {}\n", name_of(*query.settings.options.family), rejection->detail);
    if (query.split.expr) text += fmt::format("  at the hub: {}\n", to_promql(*query.split.expr));
    for (const SplitPart& part : query.split.parts) {
      const bool is_rows = part.node->as<VectorSelector>() != nullptr;
      text += fmt::format(
          "  at each site{}: {}{}\n", part.is_fallback ? ", where the summary does not do" : "",
          to_promql(*part.plan.expr),
          is_rows ? ", as " + to_promql(*part.node) : ", summed up as " + describe(part.plan.sketch));
    }
    for (const auto& [id, stream] : main_streams(query))
      text += fmt::format("  pushed: {}\n", in_words(*stream));
  }
  return text;
}

std::string as_dot(const HubPlan& plan) {
  std::string text = "digraph hub {\n  rankdir=LR;\n";
  for (std::size_t number = 0; const HubQuery& query : plan.queries) {
    text += fmt::format("  q{} [label={}];\n", ++number, dump(query.settings.expr));
    for (const auto& [id, stream] : main_streams(query))
      text += fmt::format("  s{0} [shape=box, label={1}];\n  s{0} -> q{2};\n", hex(id),
                          dump(in_words(*stream)), number);
  }
  return text + "}\n";
}

struct Holdings {
  std::optional<double> lag_seconds;
  std::size_t memory_bytes = 0;
};

Holdings holdings_of(HubEdge& edge, Millis now) {
  const std::shared_lock lock(edge.copy_mutex);
  const TimeRange span = edge.copy.span();
  return {span.empty() ? std::nullopt : std::optional(to_seconds(std::max<Millis>(0, now - span.last))),
          edge.copy.memory_bytes()};
}

Json describe(HubEdge& edge, const HubSite& site, Millis now) {
  const HubEdge::State state = edge.state();
  const Holdings holdings = holdings_of(edge, now);
  return {{"id", edge.id()},
          {"site", site.site ? Json(site.site->labels.to_string()) : Json()},
          {"replicas", site.edges.size()},
          {"removed", !state.is_listed},
          {"alive", edge.is_alive()},
          {"heard_at", state.heard_at ? Json(to_seconds(*state.heard_at)) : Json()},
          {"lag_seconds", holdings.lag_seconds ? Json(*holdings.lag_seconds) : Json()},
          {"frames", state.frames},
          {"bytes", state.bytes},
          {"answer_bytes", state.answer_bytes},
          {"resyncs", state.resyncs},
          {"memory_bytes", holdings.memory_bytes}};
}

}  // namespace

std::string render_hub_plan(const HubPlan& plan, const HubSettings& settings, std::string_view format) {
  if (format == "json") return dump(describe(plan, settings), 2) + "\n";
  return format == "dot" ? as_dot(plan) : as_text(plan, settings);
}

void describe_hub(const HubPlan& plan, const HubSettings& settings, const Fleet& fleet, Millis now,
                  Json& status) {
  status.update(describe(plan, settings));
  std::map<std::string, Json> edges;
  const std::shared_ptr<const SiteMap> sites = fleet.sites();
  for (const HubSite& site : sites->sites) {
    for (const std::shared_ptr<HubEdge>& edge : site.edges) edges[edge->id()] = describe(*edge, site, now);
  }
  status["edges"] = Json::array();
  for (auto& [id, edge] : edges) status["edges"].push_back(std::move(edge));
}

std::string edge_metrics(const Fleet& fleet, Millis now) {
  ExposedMetric alive("sketchcar_edge_alive", "gauge",
                      "Whether the edge is connected, and was heard within hub.silence_limit.");
  ExposedMetric frames("sketchcar_edge_frames_total", "counter", "Frames received.");
  ExposedMetric bytes("sketchcar_edge_bytes_total", "counter", "Bytes in the frames received.");
  ExposedMetric answers("sketchcar_edge_answer_bytes_total", "counter", "Bytes in the answers to calls.");
  ExposedMetric resyncs("sketchcar_edge_resyncs_total", "counter", "Resyncs asked of the edge.");
  ExposedMetric lag("sketchcar_edge_lag_seconds", "gauge",
                    "How far what the edge has pushed trails the clock.");
  for (const std::shared_ptr<HubEdge>& edge : fleet.edges()) {
    const HubEdge::State state = edge->state();
    if (!state.is_listed) continue;
    const Labels labels{{"edge", edge->id()}};
    alive.add(labels, edge->is_alive() ? 1 : 0);
    frames.add(labels, static_cast<double>(state.frames));
    bytes.add(labels, static_cast<double>(state.bytes));
    answers.add(labels, static_cast<double>(state.answer_bytes));
    resyncs.add(labels, static_cast<double>(state.resyncs));
    if (const std::optional<double> seconds = holdings_of(*edge, now).lag_seconds) lag.add(labels, *seconds);
  }
  return alive.text() + frames.text() + bytes.text() + answers.text() + resyncs.text() + lag.text();
}

}  // namespace sketchcar
