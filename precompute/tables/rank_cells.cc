// Tables of KLL sketches across series, which answer any quantile of any coarser grouping within a rank
// error.

#include "precompute/sketches/estimate_row.h"
#include "precompute/sketches/kll.h"
#include "precompute/tables/sketch_cells.h"

namespace sketchcar {
namespace {

class RankCells final : public SketchCells {
 public:
  RankCells(const TablePlan& plan, const Aggregate& quantile)
      : SketchCells(plan, quantile.inner), grouping_(quantile.grouping) {}

  void write(const Grid& grid, const Matrix& input) override {
    packed().clear(grid);
    KllSketch sketch(params().k, 0);
    std::vector<const double*> members;
    for (const RowGroup& group : group_rows(input, grouping_)) {
      members.clear();
      for (const std::size_t row : group.rows) members.push_back(input.row(row).values.data());
      packed().write(group.labels, grid, [&](std::size_t step, std::string& out) {
        sketch.restart(derive_seed(seed_at(grid.at(step)), group.labels.hash()));
        for (const double* member : members) sketch.add(member[step]);
        sketch.pack(out);
      });
    }
  }

  Result<Matrix> read(const TableView& view, const Grid& grid) const override {
    const double phi = view.aggregate->parameter->as<NumberLiteral>()->value;
    Matrix result(grid.count);
    EstimateRow values(grid.count);
    KllSketch sketch(params().k, 0);
    for (const PackedRows::Output& output : packed().outputs(view)) {
      values.restart();
      for (std::size_t step = 0; step < grid.count; ++step) {
        sketch.restart(seed_at(grid.at(step)));
        for (const std::size_t row : output.rows) sketch.add_packed(packed().cell(row, grid.at(step)));
        if (sketch.empty()) continue;
        ASSIGN_OR_RETURN(const double value, sketch.quantile(phi));
        values.set(step, value);
        const Doubt doubt = sketch.doubt();
        result.doubt = {std::max(result.doubt.rank, doubt.rank), std::max(result.doubt.delta, doubt.delta)};
      }
      values.give(output.labels, result);
    }
    return result;
  }

  Status load(const Labels& row, std::int64_t block, std::string_view bytes) override {
    const KllSketch sketch(params().k, 0);
    return packed().load(row, block, bytes, [&](std::string_view cell) { return sketch.check_packed(cell); });
  }

 private:
  Grouping grouping_;
};

}  // namespace

std::unique_ptr<TableCells> make_rank_cells(const TablePlan& plan) {
  return std::make_unique<RankCells>(plan, *plan.expr->as<Aggregate>());
}

}  // namespace sketchcar
