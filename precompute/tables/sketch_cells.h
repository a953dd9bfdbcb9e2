#pragma once

#include <vector>

#include "precompute/sketches/frequency_sketch.h"
#include "precompute/tables/packed_rows.h"
#include "precompute/tables/table_cells.h"

namespace sketchcar {

/// What the tables of sketches have in common.
class SketchCells : public TableCells {
 public:
  const ExprPtr& input() const final { return input_; }
  bool is_exact() const final { return false; }
  std::size_t rows() const override { return rows_.size(); }
  std::size_t memory_bytes() const override { return rows_.memory_bytes(); }
  void drop_before(Millis time) override { rows_.drop_before(time); }
  void save(const BlockSink& sink) const override { rows_.save(sink); }

 protected:
  SketchCells(const TablePlan& plan, ExprPtr input)
      : params_(plan.sketch), input_(std::move(input)), rows_(plan.step) {}

  const SketchParams& params() const { return params_; }
  PackedRows& packed() { return rows_; }
  const PackedRows& packed() const { return rows_; }
  /// Each time has hashes of its own, so that an unlucky collision spoils one point and not a whole line.
  std::uint64_t seed_at(Millis time) const {
    return derive_seed(params_.seed, static_cast<std::uint64_t>(time));
  }

 private:
  SketchParams params_;
  ExprPtr input_;
  PackedRows rows_;
};

/// The rows of a matrix that fall in one group.
struct RowGroup {
  Labels labels;
  std::vector<std::size_t> rows;
};
std::vector<RowGroup> group_rows(const Matrix& matrix, const Grouping& grouping);

/// Requires Count-Min or Count-Sketch, and local_error(params).
std::unique_ptr<FrequencySketch> make_frequency_sketch(const SketchParams& params);
/// Empties `sketch`, then adds each row of `totals` that is present at `step`, keyed by its labels' hash.
void sketch_step(const Matrix& totals, std::size_t step, std::uint64_t seed, FrequencySketch& sketch);
/// FrequencySketch::estimate(), failing with kInexact where there is none.
Result<Estimate> estimate_of(const FrequencySketch& family, const FrequencySketch::View& sketch,
                             const Labels& key);

// Each requires local_error(plan.sketch) and family_can_hold(plan.sketch, *plan.expr).
std::unique_ptr<TableCells> make_rank_cells(const TablePlan& plan);
std::unique_ptr<TableCells> make_distinct_cells(const TablePlan& plan);
std::unique_ptr<TableCells> make_frequency_cells(const TablePlan& plan);
std::unique_ptr<TableCells> make_heavy_cells(const TablePlan& plan);

}  // namespace sketchcar
