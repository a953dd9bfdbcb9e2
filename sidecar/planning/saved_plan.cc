#include "sidecar/planning/saved_plan.h"

#include <algorithm>
#include <cmath>

#include "precompute/files/parse_message.h"
#include "precompute/files/record_file.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"
#include "sidecar/planning/saved_plan.pb.h"

namespace sketchcar {
namespace {

constexpr FileKind kKind{"Sketchcar plan", 1};

Error nonsense(std::string_view subject) {
  return make_error(ErrorCode::kCorrupt, "its plan for {} makes no sense", subject);
}

std::optional<double> statistic(bool is_known, double value) {
  return is_known && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

// The version that planned it is not known yet, and each refuses something that the other takes.
Result<ExprPtr> parse_saved(std::string_view text) {
  const Result<ExprPtr> expr = parse_query(text);
  return expr.ok() ? expr : parse_query(text, {2, 55});
}

void encode(const MetricPlan& metric, saved_plan::Metric& out) {
  out.set_name(metric.name);
  out.set_history(metric.history);
  if (metric.panes) {
    for (const Millis length : metric.panes->lengths) out.add_pane_lengths(length);
    out.set_pane_parts(metric.panes->parts);
    out.set_pane_sketch_alpha(metric.panes->sketch_alpha);
  }
  out.set_prefers_panes(metric.prefers_panes ? 1 : 0);
}

Status decode(const saved_plan::Metric& in, Plan& plan) {
  MetricPlan metric{.name = in.name(), .history = in.history()};
  if (const std::vector<Millis> lengths(in.pane_lengths().begin(), in.pane_lengths().end());
      !lengths.empty()) {
    if (std::ranges::min(lengths) <= 0) return nonsense(metric.name);
    metric.panes = {lengths, static_cast<SummaryParts>(in.pane_parts()), in.pane_sketch_alpha()};
  }
  metric.prefers_panes = in.prefers_panes() != 0;
  plan.metrics.push_back(std::move(metric));
  return {};
}

void encode(const TablePlan& table, saved_plan::Table& out) {
  const SketchParams& sketch = table.sketch;
  out.set_expr(to_promql(*table.expr));
  out.set_step(table.step);
  out.set_history(table.history);
  out.set_is_preferred(table.is_preferred ? 1 : 0);
  out.set_family(std::string(name_of(sketch.family)));
  out.set_alpha(sketch.alpha);
  out.set_k(sketch.k);
  out.set_precision(sketch.precision);
  out.set_width(sketch.width);
  out.set_depth(sketch.depth);
  out.set_heavy_keys(sketch.heavy_keys);
  out.set_delta(sketch.delta);
  out.set_seed(static_cast<std::int64_t>(sketch.seed));
}

Status decode(const saved_plan::Table& in, Plan& plan) {
  const Result<ExprPtr> expr = parse_saved(in.expr());
  const auto* const family = std::find(kFamilyNames.begin(), kFamilyNames.end(), in.family());
  if (!expr.ok() || family == kFamilyNames.end() || in.step() <= 0) return nonsense(in.expr());
  const SketchParams sketch{.family = static_cast<Family>(family - kFamilyNames.begin()),
                            .alpha = in.alpha(),
                            .k = static_cast<std::uint32_t>(in.k()),
                            .precision = static_cast<std::uint32_t>(in.precision()),
                            .width = static_cast<std::uint32_t>(in.width()),
                            .depth = static_cast<std::uint32_t>(in.depth()),
                            .heavy_keys = static_cast<std::uint32_t>(in.heavy_keys()),
                            .delta = in.delta(),
                            .seed = static_cast<std::uint64_t>(in.seed())};
  plan.tables.push_back({*expr, in.step(), in.history(), sketch, in.is_preferred() != 0});
  return {};
}

void encode(const PlannedQuery& query, saved_plan::Query& out) {
  out.set_text(query.text);
  out.set_relative(query.target.relative);
  out.set_rank(query.target.rank);
  out.set_delta(query.target.delta);
}

Status decode(const saved_plan::Query& in, Plan& plan) {
  const Result<ExprPtr> expr = parse_saved(in.text());
  if (!expr.ok()) return nonsense(in.text());
  plan.queries.push_back(
      {.text = in.text(), .expr = *expr, .target = {in.relative(), in.rank(), in.delta()}});
  return {};
}

void encode(const std::string& name, const MetricProfile& profile, saved_plan::MetricProfile& out) {
  out.set_name(name);
  if (profile.series) out.set_series(*profile.series);
  if (profile.scrape_interval) out.set_scrape_interval(*profile.scrape_interval);
  if (profile.has_histograms) out.set_has_histograms(true);
}

MetricProfile decode(const saved_plan::MetricProfile& in) {
  return {statistic(in.has_series(), in.series()),
          in.scrape_interval() > 0 ? std::optional(in.scrape_interval()) : std::nullopt, in.has_histograms()};
}

void encode(const std::string& expr, const ResultProfile& profile, saved_plan::ResultProfile& out) {
  out.set_expr(expr);
  if (profile.groups) out.set_groups(*profile.groups);
  if (profile.l1) out.set_l1(*profile.l1);
  if (profile.l2) out.set_l2(*profile.l2);
  if (profile.smallest) out.set_smallest(*profile.smallest);
}

ResultProfile decode(const saved_plan::ResultProfile& in) {
  return {statistic(in.has_groups(), in.groups()), statistic(in.has_l1(), in.l1()),
          statistic(in.has_l2(), in.l2()), statistic(in.has_smallest(), in.smallest())};
}

Status decode(std::string_view record, SavedPlan& saved) {
  ASSIGN_OR_RETURN(const auto in, parse_message<saved_plan::SavedPlan>(record));
  for (const auto& metric : in.metrics()) RETURN_IF_ERROR(decode(metric, saved.plan));
  for (const auto& table : in.tables()) RETURN_IF_ERROR(decode(table, saved.plan));
  for (const auto& query : in.queries()) RETURN_IF_ERROR(decode(query, saved.plan));
  for (const auto& profile : in.metric_profiles()) saved.statistics.metrics[profile.name()] = decode(profile);
  for (const auto& profile : in.sizes()) saved.statistics.sizes[profile.expr()] = decode(profile);
  for (const auto& profile : in.values()) saved.statistics.values[profile.expr()] = decode(profile);
  return {};
}

}  // namespace

Status save_plan(const std::string& path, const Plan& plan, const Statistics& statistics) {
  saved_plan::SavedPlan out;
  for (const MetricPlan& metric : plan.metrics) encode(metric, *out.add_metrics());
  for (const TablePlan& table : plan.tables) encode(table, *out.add_tables());
  for (const PlannedQuery& query : plan.queries) {
    if (!query.why_forwarded) encode(query, *out.add_queries());
  }
  for (const auto& [name, profile] : statistics.metrics) encode(name, profile, *out.add_metric_profiles());
  for (const auto& [expr, profile] : statistics.sizes) encode(expr, profile, *out.add_sizes());
  for (const auto& [expr, profile] : statistics.values) encode(expr, profile, *out.add_values());
  const std::string record = out.SerializeAsString();
  return write_records(path, kKind, {&record, record.empty() ? 0U : 1U});
}

Result<SavedPlan> load_plan(const std::string& path) {
  SavedPlan saved;
  RETURN_IF_ERROR(
      read_records(path, kKind, [&saved](std::string_view record) { return decode(record, saved); }));
  return saved;
}

}  // namespace sketchcar
