#include "precompute/upkeep/building.h"

#include "precompute/reading/store_source.h"
#include "precompute/upkeep/pane_builder.h"
#include "promql/eval/evaluator.h"

namespace sketchcar {
namespace {

/// Series times points in one evaluation, which bounds its memory and how long other work waits.
constexpr std::size_t kCellsPerBatch = 1'000'000;
constexpr int kBatchesPerPass = 8;

/// Claims a stretch of whole panes that can be built now. Requires State::mutex.
TimeRange claim_panes(const State& state, const Pass& pass, Metric& metric, std::size_t level) {
  const PaneLayout& layout = *metric.layout;
  const TimeRange wanted{layout.outer(level, {pass.watermark - metric.plan.history, 0}).first,
                         floor_to(pass.settled_until, layout.length(level))};
  if (metric.panes[level].built.contains(wanted)) return {};
  // After a leap back in time, a series' run would be padded up to its later panes. Samples serve instead.
  if (state.derived_until - pass.watermark > metric.plan.history + kDay) return {};
  const TimeSet inputs = level == 0 ? state.covered(metric) : metric.panes[level - 1].built;
  const TimeSet buildable = metric.panes[level].left_of(wanted).intersection(inputs);
  for (const TimeRange range : buildable.ranges()) {
    if (const TimeRange whole = layout.inner(level, range); !whole.empty()) {
      metric.panes[level].claim(whole);
      return whole;
    }
  }
  return {};
}

std::size_t points_per_batch(const Table& table, std::size_t series) {
  // Opening a series costs more than a point does, so wide batches need some length to stay linear. Where
  // rows stream into their groups, only the groups take memory.
  constexpr std::size_t kWorthOpening = 16;
  const auto* aggregate = table.cells->input()->as<Aggregate>();
  const bool streams = aggregate != nullptr && is_regroupable(aggregate->op) && table.cells->rows() > 0 &&
                       filterable_selector(*aggregate->inner) != nullptr;
  const std::size_t least = streams ? std::min(kWorthOpening, kCellsPerBatch / table.cells->rows()) : 1;
  return std::max({std::size_t{1}, least, kCellsPerBatch / series});
}

/// The newest run of points that `source` can give, or none.
Grid next_points(State& state, const Pass& pass, const Table& table, Source& source) {
  TimeSet left;
  std::size_t series = 1;
  {
    const std::lock_guard lock(state.mutex);
    left = table.progress.left_of(
        table.extent_of({pass.watermark - table.history, pass.tables_until - table.lead}));
    for (const Metric* metric : table.metrics) series += metric->series.size();
  }
  const std::size_t most = points_per_batch(table, series);
  for (std::size_t gap = left.ranges().size(); gap-- > 0;) {
    const Grid points = Grid::multiples(table.plan.step, left.ranges()[gap]);
    const TimeSet local =
        local_times(*table.cells->input(), points, pass.catalog->dialect, source, Precision::kExact);
    for (std::size_t stretch = local.ranges().size(); stretch-- > 0;) {
      const Grid run = points.within(local.ranges()[stretch]);
      if (run.count > 0) return run.count > most ? run.slice(run.count - most, most) : run;
    }
  }
  return {};
}

}  // namespace

void build_panes(State& state, const Pass& pass, Metric& metric) {
  // The layout changes only under the upkeep mutex.
  for (std::size_t level = 0; metric.layout != nullptr && level < metric.layout->levels();) {
    std::unique_lock lock(state.mutex);
    const TimeRange range = claim_panes(state, pass, metric, level);
    if (range.empty()) {
      ++level;
      continue;
    }
    lock.unlock();
    PaneBuilder builder(*metric.layout, level, range);
    const Selection selection = metric.series.all();
    metric.pane_bytes += builder.build(selection.series);
    lock.lock();
    const bool was_spoiled = !metric.panes[level].claimed.contains(range);
    metric.panes[level].commit(true);
    ++metric.gains;
    // The late sample that did it has called for another pass, and others may be behind it.
    if (was_spoiled) ++level;
  }
}

bool build_table(State& state, const Pass& pass, Table& table) {
  for (int batch = 0; batch < kBatchesPerPass; ++batch) {
    StoreSource source(state, pass.catalog->dialect, StoreSource::Cuts::kRefuse, {});
    const Grid points = next_points(state, pass, table, source);
    if (points.count == 0) return false;
    {
      const std::lock_guard lock(state.mutex);
      table.progress.claim(table.extent_of(points.span()));
    }
    const Result<Matrix> input =
        evaluate_exactly(table.cells->input(), points, pass.catalog->dialect, source);
    if (input.ok()) {
      const std::lock_guard lock(table.cells_mutex);
      table.cells->write(points, *input);
      table.bytes = table.cells->memory_bytes();
    }
    const std::lock_guard lock(state.mutex);
    if (!input.ok() && input.error().code == ErrorCode::kNotCovered) {
      table.progress.claimed = {};
      return false;
    }
    table.progress.commit(input.ok());
  }
  return true;
}

}  // namespace sketchcar
