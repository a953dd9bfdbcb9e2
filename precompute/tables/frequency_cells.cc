// Tables of sums or counts by key: one Count-Min or Count-Sketch at each step, and a bit for each key
// present.

#include "precompute/sketches/bounds.h"
#include "precompute/sketches/estimate_row.h"
#include "precompute/sketches/packing.h"
#include "precompute/tables/sketch_cells.h"

namespace sketchcar {
namespace {

/// Saved as its eight bytes, which no block of packed cells is short enough to be taken for.
struct PresenceBlock {
  std::uint64_t bits = 0;

  bool empty() const { return bits == 0; }
  std::size_t memory_bytes() const { return 0; }
  bool has(std::size_t offset) const { return ((bits >> offset) & 1) != 0; }
};
static_assert(kBlockPoints == 8 * sizeof(PresenceBlock));

class FrequencyCells final : public SketchCells {
 public:
  explicit FrequencyCells(const TablePlan& plan)
      : SketchCells(plan, plan.expr),
        step_(plan.step),
        delta_(local_error(plan.sketch)->delta),
        family_(make_frequency_sketch(plan.sketch)) {}

  std::size_t rows() const override { return keys_.size(); }
  std::size_t memory_bytes() const override { return SketchCells::memory_bytes() + keys_.memory_bytes(); }

  void drop_before(Millis time) override {
    SketchCells::drop_before(time);
    keys_.drop_before(floor_div(time, step_ * Millis{kBlockPoints}));
  }

  void write(const Grid& grid, const Matrix& input) override {
    const std::vector<BlockSlice> slices = slice_by_block(grid, step_);
    const std::vector<double> nothing(grid.count, absent_value());
    for (std::size_t key = 0; key < keys_.size(); ++key) mark(key, slices, nothing);
    for (std::size_t row = 0; row < input.rows(); ++row) {
      mark(keys_.find_or_add(input.labels(row)), slices, input.row(row).values);
    }
    const std::unique_ptr<FrequencySketch> sketch = make_frequency_sketch(params());
    packed().write(Labels(), grid, [&](std::size_t step, std::string& out) {
      sketch_step(input, step, seed_at(grid.at(step)), *sketch);
      sketch->pack(out);
    });
  }

  Result<Matrix> read(const TableView& view, const Grid& grid) const override {
    std::vector<std::optional<FrequencySketch::View>> sketches(grid.count);
    for (std::size_t step = 0; step < grid.count && packed().size() > 0; ++step) {
      if (const std::string_view cell = packed().cell(0, grid.at(step)); !cell.empty())
        sketches[step].emplace(cell);
    }
    const std::vector<BlockSlice> slices = slice_by_block(grid, step_);
    Matrix result(grid.count);
    result.doubt.delta = delta_;
    EstimateRow estimates(grid.count);
    for (std::size_t key = 0; key < keys_.size(); ++key) {
      if (!view.selects(keys_.labels(key))) continue;
      estimates.restart();
      for (const std::size_t step : steps_present(key, slices)) {
        if (!sketches[step]) return Error{ErrorCode::kCorrupt, "a table names a key but has no sketch of it"};
        ASSIGN_OR_RETURN(const Estimate estimate, estimate_of(*family_, *sketches[step], keys_.labels(key)));
        estimates.set(step, estimate);
      }
      estimates.give(keys_.labels(key), result);
    }
    return result;
  }

  void save(const BlockSink& sink) const override {
    SketchCells::save(sink);
    keys_.for_each([&](const Labels& key, std::int64_t index, const PresenceBlock& block) {
      sink(key, index, {reinterpret_cast<const char*>(&block.bits), sizeof block.bits});
    });
  }

  Status load(const Labels& row, std::int64_t block, std::string_view bytes) override {
    if (bytes.size() == sizeof(PresenceBlock)) {
      keys_.edit(keys_.find_or_add(row), block,
                 [&](PresenceBlock& held) { held.bits = load_raw<std::uint64_t>(bytes.data()); });
      return {};
    }
    if (!row.empty())
      return Error{ErrorCode::kCorrupt, "a block of a key's presence is not eight bytes long"};
    return packed().load(row, block, bytes,
                         [&](std::string_view cell) { return family_->check_packed(cell); });
  }

 private:
  void mark(std::size_t key, std::span<const BlockSlice> slices, std::span<const double> values) {
    for (const BlockSlice& slice : slices) {
      std::uint64_t covered = 0;
      std::uint64_t present = 0;
      for (std::size_t i = 0; i < slice.count; ++i) {
        const std::uint64_t bit = std::uint64_t{1} << (slice.offset + i);
        covered |= bit;
        present |= is_absent(values[slice.step + i]) ? 0 : bit;
      }
      if (present == 0 && keys_.find(key, slice.block) == nullptr) continue;
      keys_.edit(key, slice.block,
                 [&](PresenceBlock& block) { block.bits = (block.bits & ~covered) | present; });
    }
  }

  std::vector<std::size_t> steps_present(std::size_t key, std::span<const BlockSlice> slices) const {
    std::vector<std::size_t> steps;
    for (const BlockSlice& slice : slices) {
      const PresenceBlock* block = keys_.find(key, slice.block);
      for (std::size_t i = 0; i < slice.count && block != nullptr; ++i) {
        if (block->has(slice.offset + i * slice.stride)) steps.push_back(slice.step + i);
      }
    }
    return steps;
  }

  Millis step_;
  double delta_;
  std::unique_ptr<const FrequencySketch> family_;
  BlockRows<PresenceBlock> keys_;
};

}  // namespace

std::unique_ptr<TableCells> make_frequency_cells(const TablePlan& plan) {
  return std::make_unique<FrequencyCells>(plan);
}

}  // namespace sketchcar
