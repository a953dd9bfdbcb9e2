// Tables of HyperLogLogs, which count the groups of an inner aggregation by any coarser grouping.

#include "precompute/sketches/estimate_row.h"
#include "precompute/sketches/hyperloglog.h"
#include "precompute/tables/sketch_cells.h"

namespace sketchcar {
namespace {

class DistinctCells final : public SketchCells {
 public:
  DistinctCells(const TablePlan& plan, const Aggregate& count)
      : SketchCells(plan, count.inner), grouping_(count.grouping) {}

  void write(const Grid& grid, const Matrix& input) override {
    packed().clear(grid);
    HyperLogLog sketch(params());
    for (const RowGroup& group : group_rows(input, grouping_)) {
      packed().write(group.labels, grid, [&](std::size_t step, std::string& out) {
        sketch.restart(seed_at(grid.at(step)));
        for (const std::size_t row : group.rows) {
          if (!is_absent(input.row(row).values[step])) sketch.add(input.labels(row).hash());
        }
        sketch.pack(out);
      });
    }
  }

  Result<Matrix> read(const TableView& view, const Grid& grid) const override {
    Matrix result(grid.count);
    result.doubt.delta = params().delta;
    EstimateRow estimates(grid.count);
    HyperLogLog sketch(params());
    for (const PackedRows::Output& output : packed().outputs(view)) {
      estimates.restart();
      for (std::size_t step = 0; step < grid.count; ++step) {
        sketch.restart(seed_at(grid.at(step)));
        for (const std::size_t row : output.rows) sketch.add_packed(packed().cell(row, grid.at(step)));
        if (!sketch.empty()) estimates.set(step, sketch.estimate());
      }
      estimates.give(output.labels, result);
    }
    return result;
  }

  Status load(const Labels& row, std::int64_t block, std::string_view bytes) override {
    const HyperLogLog sketch(params());
    return packed().load(row, block, bytes, [&](std::string_view cell) { return sketch.check_packed(cell); });
  }

 private:
  Grouping grouping_;
};

}  // namespace

std::unique_ptr<TableCells> make_distinct_cells(const TablePlan& plan) {
  return std::make_unique<DistinctCells>(plan, *plan.expr->as<Aggregate>());
}

}  // namespace sketchcar
