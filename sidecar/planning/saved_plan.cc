#include "sidecar/planning/saved_plan.h"

#include <algorithm>
#include <cmath>

#include "precompute/files/message.h"
#include "precompute/files/record_file.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"

// The numbers of fields are those of saved_plan.proto.

namespace sketchcar {
namespace {

constexpr FileKind kKind{"Sketchcar plan", 1};
constexpr std::uint32_t kMetrics = 1, kTables = 2, kQueries = 3, kMetricProfiles = 4, kSizes = 5, kValues = 6;

Error nonsense(std::string_view subject) {
  return make_error(ErrorCode::kCorrupt, "its plan for {} makes no sense", subject);
}

void put(MessageWriter& out, std::uint32_t field, std::optional<double> value) {
  if (value) out.real(field, *value);
}

std::optional<double> statistic(const Message& in, std::uint32_t field) {
  return in.has(field) && std::isfinite(in.real(field)) ? std::optional(in.real(field)) : std::nullopt;
}

// The version that planned it is not known yet, and each refuses something that the other takes.
Result<ExprPtr> parse_saved(std::string_view text) {
  const Result<ExprPtr> expr = parse_query(text);
  return expr.ok() ? expr : parse_query(text, {2, 55});
}

MessageWriter encode(const MetricPlan& metric) {
  MessageWriter out;
  out.bytes(1, metric.name).integer(2, metric.history).integer(3, metric.sample_retention);
  if (metric.panes) {
    for (const Millis length : metric.panes->lengths) out.integer(4, length);
    out.integer(5, metric.panes->parts).real(6, metric.panes->sketch_alpha);
  }
  return out.integer(7, metric.prefers_panes ? 1 : 0);
}

Status decode_metric(const Message& in, SavedPlan& saved) {
  MetricPlan metric{std::string(in.bytes(1)), in.integer(2), in.integer(3)};
  if (const std::vector<Millis> lengths = in.all_integers(4); !lengths.empty()) {
    if (*std::min_element(lengths.begin(), lengths.end()) <= 0) return nonsense(metric.name);
    metric.panes = {lengths, static_cast<SummaryParts>(in.integer(5)), in.real(6)};
  }
  metric.prefers_panes = in.integer(7) != 0;
  saved.plan.metrics.push_back(std::move(metric));
  return {};
}

MessageWriter encode(const TablePlan& table) {
  const SketchParams& sketch = table.sketch;
  MessageWriter out;
  out.bytes(1, to_promql(*table.expr)).integer(2, table.step).integer(3, table.history);
  out.integer(4, table.is_preferred ? 1 : 0).bytes(5, name_of(sketch.family)).real(6, sketch.alpha);
  out.integer(7, sketch.k).integer(8, sketch.precision).integer(9, sketch.width).integer(10, sketch.depth);
  return out.integer(11, sketch.heavy_keys)
      .real(12, sketch.delta)
      .integer(13, static_cast<std::int64_t>(sketch.seed));
}

Status decode_table(const Message& in, SavedPlan& saved) {
  const Result<ExprPtr> expr = parse_saved(in.bytes(1));
  const auto* const family = std::find(kFamilyNames.begin(), kFamilyNames.end(), in.bytes(5));
  if (!expr.ok() || family == kFamilyNames.end() || in.integer(2) <= 0) return nonsense(in.bytes(1));
  const auto count = [&in](std::uint32_t field) { return static_cast<std::uint32_t>(in.integer(field)); };
  const SketchParams sketch{.family = static_cast<Family>(family - kFamilyNames.begin()),
                            .alpha = in.real(6),
                            .k = count(7),
                            .precision = count(8),
                            .width = count(9),
                            .depth = count(10),
                            .heavy_keys = count(11),
                            .delta = in.real(12),
                            .seed = static_cast<std::uint64_t>(in.integer(13))};
  saved.plan.tables.push_back({*expr, in.integer(2), in.integer(3), sketch, in.integer(4) != 0});
  return {};
}

MessageWriter encode(const PlannedQuery& query) {
  const AccuracyTarget& target = query.target;
  return MessageWriter()
      .bytes(1, query.text)
      .real(2, target.relative)
      .real(3, target.rank)
      .real(4, target.delta);
}

Status decode_query(const Message& in, SavedPlan& saved) {
  const Result<ExprPtr> expr = parse_saved(in.bytes(1));
  if (!expr.ok()) return nonsense(in.bytes(1));
  saved.plan.queries.push_back(
      {.text = std::string(in.bytes(1)), .expr = *expr, .target = {in.real(2), in.real(3), in.real(4)}});
  return {};
}

MessageWriter encode(const std::string& name, const MetricProfile& profile) {
  MessageWriter out;
  put(out.bytes(1, name), 2, profile.series);
  if (profile.scrape_interval) out.integer(3, *profile.scrape_interval);
  put(out, 4, profile.bytes_per_sample);
  return out;
}

Status decode_metric_profile(const Message& in, SavedPlan& saved) {
  saved.statistics.metrics[std::string(in.bytes(1))] = {
      statistic(in, 2), in.integer(3) > 0 ? std::optional(in.integer(3)) : std::nullopt, statistic(in, 4)};
  return {};
}

MessageWriter encode(const std::string& expr, const ResultProfile& profile) {
  MessageWriter out;
  put(out.bytes(1, expr), 2, profile.groups);
  put(out, 3, profile.l1);
  put(out, 4, profile.l2);
  put(out, 5, profile.smallest);
  return out;
}

template <auto Profiles>
Status decode_result_profile(const Message& in, SavedPlan& saved) {
  (saved.statistics.*Profiles)[std::string(in.bytes(1))] = {statistic(in, 2), statistic(in, 3),
                                                            statistic(in, 4), statistic(in, 5)};
  return {};
}

Status decode(std::string_view record, SavedPlan& saved) {
  using Decoder = Status (*)(const Message&, SavedPlan&);
  constexpr std::pair<std::uint32_t, Decoder> kParts[] = {
      {kMetrics, decode_metric},
      {kTables, decode_table},
      {kQueries, decode_query},
      {kMetricProfiles, decode_metric_profile},
      {kSizes, decode_result_profile<&Statistics::sizes>},
      {kValues, decode_result_profile<&Statistics::values>}};
  ASSIGN_OR_RETURN(const Message whole, Message::parse(record));
  for (const auto& [field, decode_part] : kParts) {
    ASSIGN_OR_RETURN(const std::vector<Message> parts, whole.all_messages(field));
    for (const Message& part : parts) RETURN_IF_ERROR(decode_part(part, saved));
  }
  return {};
}

}  // namespace

Status save_plan(const std::string& path, const Plan& plan, const Statistics& statistics) {
  MessageWriter out;
  for (const MetricPlan& metric : plan.metrics) out.message(kMetrics, encode(metric));
  for (const TablePlan& table : plan.tables) out.message(kTables, encode(table));
  for (const PlannedQuery& query : plan.queries) {
    if (!query.why_forwarded) out.message(kQueries, encode(query));
  }
  for (const auto& [name, profile] : statistics.metrics) out.message(kMetricProfiles, encode(name, profile));
  for (const auto& [expr, profile] : statistics.sizes) out.message(kSizes, encode(expr, profile));
  for (const auto& [expr, profile] : statistics.values) out.message(kValues, encode(expr, profile));
  return write_records(path, kKind, {&out.encoded(), out.encoded().empty() ? 0U : 1U});
}

Result<SavedPlan> load_plan(const std::string& path) {
  SavedPlan saved;
  RETURN_IF_ERROR(
      read_records(path, kKind, [&saved](std::string_view record) { return decode(record, saved); }));
  return saved;
}

}  // namespace sketchcar
