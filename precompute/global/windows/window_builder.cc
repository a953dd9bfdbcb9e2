#include "precompute/global/windows/window_builder.h"

#include <cmath>

#include "precompute/global/site.h"
#include "precompute/global/summaries/summary.h"
#include "precompute/leaves.h"
#include "precompute/sketches/count_min.h"
#include "precompute/sketches/count_sketch.h"
#include "precompute/sketches/hyperloglog.h"
#include "promql/functions/group_index.h"

namespace sketchcar {
namespace {

/// Order means nothing between series, so only the parts that ignore it are of use.
void merge_series(Pane& group, const Pane& series) {
  const Millis latest = group.summary.count > 0 ? std::max(group.summary.last.time, series.summary.last.time)
                                                : series.summary.last.time;
  group.summary.append(series.summary, kSumPart | kExtremesPart);
  group.summary.last = {latest, 0};
  group.summary.stale_time = kStartOfTime;
  group.is_plain &= series.is_plain;
}

std::string packed_sketch(std::span<const WeightedKey> keys, const SketchParams& params) {
  std::string packed;
  const auto weigh = [&](FrequencySketch&& sketch) {
    sketch.add(keys);
    sketch.pack(packed);
  };
  if (params.family == Family::kCountMin) weigh(CountMin(params));
  if (params.family == Family::kCountSketch) weigh(CountSketch(params));
  if (params.family == Family::kHll) {
    HyperLogLog sketch(params);
    for (const WeightedKey& key : keys) sketch.add(key.key);
    sketch.pack(packed);
  }
  return packed;
}

/// The first release's form: a row that names each key, but for HyperLogLog, and one with the sketch of them
/// all.
WindowCells sketch_of(const PartPlan& plan, const Leaf& leaf, const RowIndex& groups,
                      std::span<const Pane> panes) {
  WindowCells cells;
  std::vector<WeightedKey> keys;
  Pane all;
  for (std::size_t group = 0; group < panes.size(); ++group) {
    const WindowSummary& summary = panes[group].summary;
    const double sum = summary.specials == 0 ? summary.sum.value() : std::nan("");
    keys.push_back({groups.labels(group).hash(),
                    leaf.function->name == "sum_over_time" ? sum : static_cast<double>(summary.count)});
    merge_series(all, panes[group]);
    if (plan.sketch.family != Family::kHll) cells.emplace_back(groups.labels(group), Cell::of_value());
  }
  all.summary.count = keys.size();
  if (!keys.empty())
    cells.emplace_back(sketch_row(), Cell::of_pane(all, 0)).second.sketch = packed_sketch(keys, plan.sketch);
  return cells;
}

}  // namespace

Result<WindowCells> build_window(const PartPlan& plan, Millis time, Millis until, SiteData& site) {
  const Leaf leaf = leaves_of(*plan.expr, plan.length, {}).front();
  const Aggregate* const aggregate = innermost_aggregate(*plan.expr);
  const bool is_by_series = plan.kind == PartKind::kSeriesWindows;
  WindowCells cells;
  RowIndex rows;
  std::vector<Pane> panes;
  const auto take = [&](const Labels& own_labels, SampleSpan samples) -> Status {
    const Labels labels = with_site_labels(own_labels, plan.site);
    const Pane pane{WindowSummary::of(samples, plan.parts | (is_by_series ? 0 : kSumPart)),
                    are_plain(samples.values)};
    if (is_by_series) {
      if (rows.find_or_add(labels) != cells.size())
        return Error{ErrorCode::kUnsupported, "two series become one"};
      cells.emplace_back(labels, Cell::of_pane(pane, plan.parts)).second.sketch =
          pack_quantiles(samples.values, plan.sketch, labels.hash() + static_cast<std::uint64_t>(time));
    } else if (pane.summary.count > 0) {
      const std::size_t group = rows.find_or_add(group_labels(labels.without_name(), aggregate->grouping));
      panes.resize(rows.size());
      merge_series(panes[group], pane);
    }
    return {};
  };
  RETURN_IF_ERROR(site.read_samples(*leaf.selector, {time - plan.length + 1, std::min(time, until)}, take));
  if (plan.kind == PartKind::kSketchWindows) return sketch_of(plan, leaf, rows, panes);
  for (std::size_t group = 0; group < panes.size(); ++group)
    cells.emplace_back(rows.labels(group), Cell::of_pane(panes[group], plan.parts));
  return cells;
}

}  // namespace sketchcar
