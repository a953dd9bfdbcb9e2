// Tables of plain values.

#include <cstring>

#include "precompute/histogram_components.h"
#include "precompute/tables/regrouper.h"
#include "precompute/tables/table_cells.h"
#include "precompute/tables/value_block.h"
#include "promql/functions/rows.h"

namespace sketchcar {
namespace {

class ExactCells final : public TableCells {
 public:
  explicit ExactCells(const TablePlan& plan) : expr_(plan.expr), step_(plan.step) {}

  const ExprPtr& input() const override { return expr_; }
  bool is_exact() const override { return true; }
  bool has_histograms() const override { return has_histograms_; }
  std::size_t rows() const override { return rows_.size(); }
  std::size_t memory_bytes() const override { return rows_.memory_bytes(); }
  void drop_before(Millis time) override { rows_.drop_before(floor_div(time, step_ * Millis{kBlockPoints})); }

  void write(const Grid& grid, const Matrix& input) override {
    const std::vector<BlockSlice> slices = slice_by_block(grid, step_);
    if (!written_.clipped(grid.span()).empty()) {
      const std::vector<double> nothing(grid.count, absent_value());
      for (std::size_t row = 0; row < rows_.size(); ++row) write_row(row, slices, nothing);
    }
    for (std::size_t row = 0; row < input.rows(); ++row) {
      write_row(row_for(input.labels(row)), slices, input.row(row).values);
    }
    written_.extend_to(grid.start);
    written_.extend_to(grid.end());
  }

  Result<Matrix> read(const TableView& view, const Grid& grid) const override {
    if (view.regrouping) {
      Regrouper regrouper(view.aggregate->op, grid.count);
      if (view.filters.empty() && *view.regrouping == expr_->as<Aggregate>()->grouping)
        regrouper.reserve(rows_.size());
      visit(view, grid, [&](const Labels& labels, std::span<const double> values) {
        regrouper.add(view.output_of(labels), values);
      });
      return regrouper.finish();
    }
    Matrix result(grid.count);
    if (view.filters.empty()) result.reserve(rows_.size());
    visit(view, grid,
          [&](const Labels& labels, std::span<const double> values) { result.accept(labels, {values}); });
    return result;
  }

  void save(const BlockSink& sink) const override {
    rows_.for_each([&](const Labels& row, std::int64_t index, const ValueBlock& block) {
      ValueBlock::Values values;
      block.read({.count = kBlockPoints}, values.data());
      const std::size_t bytes = block.is_uniform() ? sizeof(double) : sizeof values;
      sink(row, index, {reinterpret_cast<const char*>(values.data()), bytes});
    });
  }

  Status load(const Labels& row, std::int64_t block, std::string_view bytes) override {
    ValueBlock::Values values{};
    if (bytes.size() != sizeof(double) && bytes.size() != sizeof values) {
      return make_error(ErrorCode::kCorrupt, "a block of table values has {} bytes", bytes.size());
    }
    std::memcpy(values.data(), bytes.data(), bytes.size());
    if (bytes.size() == sizeof(double)) std::fill(values.begin() + 1, values.end(), values.front());
    rows_.edit(row_for(row), block, [&](ValueBlock& edited) { edited.write(0, values); });
    const Grid points = points_of_block(block, step_);
    written_.extend_to(points.start);
    written_.extend_to(points.end());
    return {};
  }

 private:
  std::size_t row_for(const Labels& labels) {
    has_histograms_ = has_histograms_ || is_component(labels);
    return rows_.find_or_add(labels);
  }

  void write_row(std::size_t row, std::span<const BlockSlice> slices, std::span<const double> values) {
    for (const BlockSlice& slice : slices) {
      const std::span<const double> part = values.subspan(slice.step, slice.count);
      if (rows_.find(row, slice.block) == nullptr && !has_values(part)) continue;
      rows_.edit(row, slice.block, [&](ValueBlock& block) { block.write(slice.offset, part); });
    }
  }

  template <typename Visitor>
  void visit(const TableView& view, const Grid& grid, Visitor visitor) const {
    const std::vector<BlockSlice> slices = slice_by_block(grid, step_);
    const ValueBlock nothing;
    std::vector<double> values(grid.count);
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      const auto is_held = [&](const BlockSlice& slice) { return rows_.find(row, slice.block) != nullptr; };
      if (std::ranges::none_of(slices, is_held) || !view.selects(rows_.labels(row))) continue;
      for (const BlockSlice& slice : slices) {
        const ValueBlock* block = rows_.find(row, slice.block);
        (block != nullptr ? *block : nothing).read(slice, values.data() + slice.step);
      }
      if (has_values(values)) visitor(rows_.labels(row), values);
    }
  }

  ExprPtr expr_;
  Millis step_;
  TimeRange written_;
  bool has_histograms_ = false;
  BlockRows<ValueBlock> rows_;
};

}  // namespace

std::unique_ptr<TableCells> make_exact_cells(const TablePlan& plan) {
  return std::make_unique<ExactCells>(plan);
}

}  // namespace sketchcar
