// Tables of DDSketches across series, which answer any quantile of any coarser grouping.

#include "precompute/sketches/estimate_row.h"
#include "precompute/tables/sketch_cells.h"

namespace sketchcar {
namespace {

class QuantileCells final : public SketchCells {
 public:
  QuantileCells(const TablePlan& plan, const Aggregate& quantile)
      : SketchCells(plan, quantile.inner), grouping_(quantile.grouping) {}

  void write(const Grid& grid, const Matrix& input) override {
    packed().clear(grid);
    DDSketch sketch(params().alpha);
    std::vector<const double*> members;
    std::vector<double> values;
    for (const RowGroup& group : group_rows(input, grouping_)) {
      members.clear();
      for (const std::size_t row : group.rows) members.push_back(input.row(row).values.data());
      packed().write(group.labels, grid, [&](std::size_t step, std::string& out) {
        values.clear();
        for (const double* member : members) values.push_back(member[step]);
        sketch.clear();
        sketch.add(values);
        sketch.pack(out);
      });
    }
  }

  Result<Matrix> read(const TableView& view, const Grid& grid) const override {
    const double phi = view.aggregate->parameter->as<NumberLiteral>()->value;
    Matrix result(grid.count);
    EstimateRow estimates(grid.count);
    DDSketch sketch(params().alpha);
    for (const PackedRows::Output& output : packed().outputs(view)) {
      estimates.restart();
      for (std::size_t step = 0; step < grid.count; ++step) {
        sketch.clear();
        for (const std::size_t row : output.rows) sketch.add_packed(packed().cell(row, grid.at(step)));
        if (sketch.count() > 0) estimates.set(step, sketch.quantile(phi));
      }
      estimates.give(output.labels, result);
    }
    return result;
  }

  Status load(const Labels& row, std::int64_t block, std::string_view bytes) override {
    const DDSketch sketch(params().alpha);
    return packed().load(row, block, bytes, [&](std::string_view cell) { return sketch.check_packed(cell); });
  }

 private:
  Grouping grouping_;
};

}  // namespace

std::unique_ptr<TableCells> make_quantile_cells(const TablePlan& plan) {
  return std::make_unique<QuantileCells>(plan, *plan.expr->as<Aggregate>());
}

}  // namespace sketchcar
