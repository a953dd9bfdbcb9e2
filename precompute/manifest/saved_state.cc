#include "precompute/manifest/saved_state.h"

#include <algorithm>

#include "precompute/maintenance/maintenance.h"
#include "precompute/maintenance/replan.h"

namespace sketchcar {
namespace {

Error invalid(std::string_view what) { return make_error(ErrorCode::kCorrupt, "it holds invalid {}", what); }

void add_queue_starts(const SavedMetric& saved, Metric& metric) {
  if (saved.queue_starts.empty()) return;
  metric.arrivals.queue_starts.extend_to(saved.queue_starts.first);
  metric.arrivals.queue_starts.extend_to(saved.queue_starts.last);
}

void restore_metric(Catalog& catalog, Metric& metric, SavedMetric& saved) {
  metric.asking = saved.asking;
  metric.evicted_until = saved.evicted_until;
  metric.has_histograms = saved.has_histograms;
  metric.held = {};
  if (!metric.exclusion.is_kept) return;
  metric.held = std::move(saved.held);
  add_queue_starts(saved, metric);
  for (Part& part : saved.samples) catalog.add_part(metric, metric.samples, std::move(part));
  metric.arrivals.newest = metric.stored_until;
  const bool has_planned_panes = metric.plan && metric.plan->panes;
  if (saved.layout && (!has_planned_panes || saved.layout->plan() == *metric.plan->panes)) {
    metric.layout = saved.layout;
    for (Part& part : saved.panes) catalog.add_part(metric, metric.panes, std::move(part));
    if (!has_planned_panes && !are_panes_irreplaceable(catalog, metric)) catalog.hide(metric.panes, kAllTime);
  }
  drop_damaged(catalog, metric);
}

}  // namespace

void restore(Catalog& catalog, SavedState saved) {
  const std::lock_guard no_writes(catalog.writes);
  const std::lock_guard lock(catalog.mutex);
  const StreamTracker::Position& position = saved.stream.position;
  catalog.stream.restore(position, catalog.options.clock());
  catalog.stream_resumed_at = saved.stream.resumed_at;
  catalog.derived_until = std::max(catalog.derived_until, saved.stream.derived_until);

  const auto others = std::ranges::find(saved.metrics, "", &SavedMetric::name);
  for (const auto& [name, metric] : catalog.metrics) {
    metric->missing = {};
    if (others == saved.metrics.end() || !metric->exclusion.is_kept) continue;
    metric->held = others->held;
    add_queue_starts(*others, *metric);
  }
  bool lacks_room = false;
  for (SavedMetric& one : saved.metrics) {
    // What it once held has been paid for, and with no upstream it is nowhere else.
    Metric* const metric = catalog.find_or_add(one.name, /*must_fit=*/catalog.options.has_upstream);
    metric != nullptr ? restore_metric(catalog, *metric, one) : void(lacks_room = true);
  }
  if (lacks_room) catalog.others->held = {};
  for (auto& [table, points] : saved.tables) {
    if (!std::ranges::all_of(table->metrics, [](const auto& input) { return input->exclusion.is_kept; }))
      continue;
    table->saved = points;
    table->progress = {.built = std::move(points)};
  }

  if (catalog.options.has_upstream) {
    const Millis reached = position.is_live ? position.front : std::max(position.front, position.horizon);
    catalog.apply({.lost_from = reached - catalog.options.ingest.allowed_lateness});
    catalog.stream.interrupt();
  }
  for (const auto& [name, metric] : catalog.metrics) {
    if (!metric->held.contains({kEndOfTime, kEndOfTime})) catalog.resume(*metric);
  }
  ++catalog.revision;
}

std::string dialect_text(const Dialect& dialect) {
  return fmt::format("{}.{}, lookback {} ms, subquery step {} ms", dialect.version.major,
                     dialect.version.minor, dialect.lookback, dialect.default_subquery_step);
}

Result<TimeSet> decode_times(const google::protobuf::RepeatedField<std::int64_t>& bounds) {
  if (bounds.size() % 2 != 0 || !std::is_sorted(bounds.begin(), bounds.end())) return invalid("times");
  TimeSet times;
  for (int i = 0; i < bounds.size(); i += 2)
    times.add({std::max(bounds[i], kStartOfTime), std::min(bounds[i + 1], kEndOfTime)});
  return times;
}

Result<Labels> decode_labels(const google::protobuf::RepeatedPtrField<std::string>& texts) {
  if (texts.size() % 2 != 0) return invalid("labels");
  std::vector<Label> labels;
  for (int i = 0; i < texts.size(); i += 2) {
    if (texts[i].empty() || (i > 0 && texts[i] <= texts[i - 2])) return invalid("labels");
    labels.push_back({texts[i], texts[i + 1]});
  }
  return Labels(labels);
}

Result<std::shared_ptr<const PaneLayout>> decode_layout(PanePlan plan) {
  if (plan.lengths.empty()) return {nullptr};
  Millis finer = 0;
  for (const Millis length : plan.lengths) {
    if (length <= finer || length > PaneLayout::kMaxLength || (finer > 0 && length % finer != 0))
      return invalid("panes");
    finer = length;
  }
  if (plan.parts > kAllParts ||
      !(plan.sketch_alpha == 0 || (plan.sketch_alpha >= 1e-4 && plan.sketch_alpha < 1)))
    return invalid("panes");
  return {std::make_shared<PaneLayout>(std::move(plan))};
}

}  // namespace sketchcar
