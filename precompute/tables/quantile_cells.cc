// Tables of DDSketches across series, which answer any quantile of any coarser grouping.

#include "precompute/sketches/estimate_row.h"
#include "precompute/tables/sketch_cells.h"

namespace sketchcar {
namespace {

class QuantileCells final : public TableCells {
 public:
  explicit QuantileCells(const TablePlan& plan)
      : aggregate_(*plan.expr->as<Aggregate>()), alpha_(plan.sketch.alpha), rows_(plan.step) {}

  const ExprPtr& input() const override { return aggregate_.inner; }
  bool is_exact() const override { return false; }
  std::size_t rows() const override { return rows_.size(); }
  std::size_t memory_bytes() const override { return rows_.memory_bytes(); }
  void drop_before(Millis time) override { rows_.drop_before(time); }

  void write(const Grid& grid, const Matrix& input) override {
    rows_.clear(grid);
    DDSketch sketch(alpha_);
    std::vector<const double*> members;
    std::vector<double> values;
    for (const RowGroup& group : group_rows(input, aggregate_.grouping)) {
      members.clear();
      for (const std::size_t row : group.rows) members.push_back(input.row(row).values.data());
      rows_.write(group.labels, grid, [&](std::size_t step, std::string& out) {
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
    DDSketch sketch(alpha_);
    for (const PackedRows::Output& output : rows_.outputs(view)) {
      estimates.restart();
      for (std::size_t step = 0; step < grid.count; ++step) {
        sketch.clear();
        for (const std::size_t row : output.rows) sketch.add_packed(rows_.cell(row, grid.at(step)));
        if (sketch.count() > 0) estimates.set(step, sketch.quantile(phi));
      }
      estimates.give(output.labels, result);
    }
    return result;
  }

  void save(const BlockSink& sink) const override { rows_.save(sink); }

  Status load(const Labels& row, std::int64_t block, std::string_view bytes) override {
    const DDSketch sketch(alpha_);
    return rows_.load(row, block, bytes, [&](std::string_view cell) { return sketch.check_packed(cell); });
  }

 private:
  Aggregate aggregate_;
  double alpha_;
  PackedRows rows_;
};

}  // namespace

std::unique_ptr<TableCells> make_quantile_cells(const TablePlan& plan) {
  return std::make_unique<QuantileCells>(plan);
}

}  // namespace sketchcar
