#include "precompute/maintenance/pass.h"
#include "precompute/reading/store_source.h"
#include "precompute/tables/histogram_rows.h"
#include "promql/eval/evaluator.h"

namespace sketchcar {
namespace {

/// Series times points in one evaluation, which bounds its memory and how long other work waits.
constexpr std::size_t kCellsPerBatch = 1'000'000;
constexpr int kBatchesPerPass = 8;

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
Grid next_points(Catalog& catalog, const Pass& pass, const Table& table, Source& source) {
  TimeSet left;
  std::size_t series = 1;
  {
    const std::lock_guard lock(catalog.mutex);
    left = table.progress.left_of(
        table.extent_of({pass.watermark - table.history, pass.tables_until - table.lead}));
    for (const auto& metric : table.metrics) series += metric->series_count();
  }
  const std::size_t most = points_per_batch(table, series);
  for (std::size_t gap = left.ranges().size(); gap-- > 0;) {
    const Grid points = Grid::multiples(table.plan.step, left.ranges()[gap]);
    const TimeSet local =
        local_times(*table.cells->input(), points, pass.plan->dialect, source, Precision::kExact);
    for (std::size_t stretch = local.ranges().size(); stretch-- > 0;) {
      const Grid run = points.within(local.ranges()[stretch]);
      if (run.count > 0) return run.count > most ? run.slice(run.count - most, most) : run;
    }
  }
  return {};
}

Result<Matrix> input_of(const TableCells& cells, const Grid& points, const Dialect& dialect, Source& source) {
  ASSIGN_OR_RETURN(Answer answer, evaluate_for_table(cells.input(), points, dialect, source));
  if (answer.histograms == nullptr) return std::move(answer.matrix);
  if (!cells.is_exact()) return Error{ErrorCode::kUnsupported, "a sketch takes no native histograms"};
  return split_histograms(answer.matrix, *answer.histograms);
}

}  // namespace

bool build_table(Catalog& catalog, const Pass& pass, Table& table) {
  for (int batch = 0; batch < kBatchesPerPass; ++batch) {
    StoreSource source(catalog, pass.plan->dialect, StoreSource::Cuts::kRefuse);
    const Grid points = next_points(catalog, pass, table, source);
    if (points.count == 0) return false;
    {
      const std::lock_guard lock(catalog.mutex);
      table.progress.claim(table.extent_of(points.span()));
    }
    const Result<Matrix> input = input_of(*table.cells, points, pass.plan->dialect, source);
    if (input.ok()) {
      const std::lock_guard lock(table.cells_mutex);
      table.cells->write(points, *input);
      table.bytes = table.cells->memory_bytes();
    }
    const std::lock_guard lock(catalog.mutex);
    if (!input.ok() && input.error().code == ErrorCode::kNotCovered) {
      table.progress.claimed = {};
      return false;
    }
    table.progress.commit(input.ok());
  }
  return true;
}

}  // namespace sketchcar
