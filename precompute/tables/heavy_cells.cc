// Tables that name only their largest keys, for topk, thresholds and single keys. A cell is its HeavyKeys, as
// a varint length and bytes, and then a Count-Min or Count-Sketch of every key.

#include "precompute/sketches/bounds.h"
#include "precompute/sketches/heavy_keys.h"
#include "precompute/sketches/packing.h"
#include "precompute/tables/heavy_choice.h"
#include "precompute/tables/sketch_cells.h"

namespace sketchcar {
namespace {

struct Cell {
  HeavyKeys keys;
  std::string_view sketch;
};

Result<Cell> unpack_cell(std::string_view packed) {
  ByteReader in(packed);
  ASSIGN_OR_RETURN(HeavyKeys keys, HeavyKeys::unpack(read_text(in)));
  if (in.remaining() == 0) return Error{ErrorCode::kCorrupt, "a cell has heavy keys but no sketch"};
  return Cell{std::move(keys), packed.substr(packed.size() - in.remaining())};
}

class HeavyCells final : public SketchCells {
 public:
  explicit HeavyCells(const TablePlan& plan)
      : SketchCells(plan, as_heavy_query(*plan.expr)->totals),
        delta_(local_error(plan.sketch)->delta),
        family_(make_frequency_sketch(plan.sketch)) {}

  void write(const Grid& grid, const Matrix& input) override {
    const std::unique_ptr<FrequencySketch> sketch = make_frequency_sketch(params());
    std::string counters;
    std::string names;
    packed().write(Labels(), grid, [&](std::size_t step, std::string& out) {
      sketch_step(input, step, seed_at(grid.at(step)), *sketch);
      counters.clear();
      sketch->pack(counters);
      if (counters.empty()) return;
      names.clear();
      HeavyKeys::largest(input, step, params().heavy_keys).pack(names);
      append_text(out, names);
      out += counters;
    });
  }

  Result<Matrix> read(const TableView& view, const Grid& grid) const override {
    Matrix result(grid.count);
    result.add_intervals();
    RowIndex rows;
    std::size_t most_relied_on = 1;
    for (std::size_t step = 0; step < grid.count && packed().size() > 0; ++step) {
      const std::string_view bytes = packed().cell(0, grid.at(step));
      if (bytes.empty()) continue;
      ASSIGN_OR_RETURN(const Cell cell, unpack_cell(bytes));
      if (view.heavy) most_relied_on = std::max(most_relied_on, cell.keys.named.size());
      ASSIGN_OR_RETURN(const WeighedKeys chosen,
                       view.heavy ? choose(cell, *view.heavy) : look_up(cell, view));
      write_keys(chosen, step, rows, result);
    }
    // Whether a key is returned rests on the interval of every key that is named.
    result.doubt.delta = delta_ * static_cast<double>(most_relied_on) / params().heavy_keys;
    return result;
  }

  Status load(const Labels& row, std::int64_t block, std::string_view bytes) override {
    if (!row.empty()) return Error{ErrorCode::kCorrupt, "a table of heavy keys has a row with labels"};
    return packed().load(row, block, bytes, [&](std::string_view packed_cell) -> Status {
      ASSIGN_OR_RETURN(const Cell cell, unpack_cell(packed_cell));
      return family_->check_packed(cell.sketch);
    });
  }

 private:
  Result<WeighedKeys> choose(const Cell& cell, const HeavyQuery& query) const {
    const FrequencySketch::View sketch(cell.sketch);
    if (sketch.totals().refused != 0) return undecided("anything, after a sum that its family cannot take");
    WeighedKeys named;
    for (const Labels& key : cell.keys.named) {
      ASSIGN_OR_RETURN(const Estimate estimate, estimate_of(*family_, sketch, key));
      named.push_back({key, estimate});
    }
    return certify_heavy(std::move(named), cell.keys.others, query);
  }

  Result<WeighedKeys> look_up(const Cell& cell, const TableView& view) const {
    const Labels& key = *view.only_key;
    if (!view.selects(key)) return WeighedKeys();
    ASSIGN_OR_RETURN(const Estimate estimate, estimate_of(*family_, FrequencySketch::View(cell.sketch), key));
    if (std::ranges::count(cell.keys.named, key) > 0) return WeighedKeys{{key, estimate}};
    if (!cell.keys.others) return WeighedKeys();
    if (estimate.low > 0 || estimate.high < 0) return WeighedKeys{{key, estimate}};
    return undecided("whether a key is present");
  }

  double delta_;  // For all of heavy_keys at once.
  std::unique_ptr<const FrequencySketch> family_;
};

}  // namespace

std::unique_ptr<TableCells> make_heavy_cells(const TablePlan& plan) {
  return std::make_unique<HeavyCells>(plan);
}

}  // namespace sketchcar
