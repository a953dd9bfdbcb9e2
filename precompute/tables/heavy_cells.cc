// Tables that name only their largest keys, for topk, thresholds and single keys. A cell is its HeavyKeys, as
// a varint length and bytes, and then a Count-Min or Count-Sketch of every key.

#include "precompute/sketches/bounds.h"
#include "precompute/sketches/heavy_keys.h"
#include "precompute/sketches/packing.h"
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

struct Candidate {
  Labels key;
  Estimate estimate;
};
using Candidates = std::vector<Candidate>;

Error undecided(std::string_view what) {
  return make_error(ErrorCode::kInexact, "the bounds of a sketch do not decide {}", what);
}

Result<Candidates> certify_top(Candidates named, std::optional<double> others, std::size_t k) {
  if (named.size() <= k && !others) return named;
  if (named.size() < k) return undecided("which keys rank among the first k");
  std::sort(named.begin(), named.end(),
            [](const Candidate& a, const Candidate& b) { return a.estimate.value > b.estimate.value; });
  double best_loser = others.value_or(-std::numeric_limits<double>::infinity());
  for (; named.size() > k; named.pop_back()) best_loser = std::max(best_loser, named.back().estimate.high);
  if (std::ranges::all_of(named, [&](const Candidate& one) { return one.estimate.low > best_loser; }))
    return named;
  return undecided("which keys rank among the first k");
}

Result<Candidates> certify_threshold(Candidates named, std::optional<double> others,
                                     const HeavyQuery& query) {
  const auto passes = [&](double value) {
    return query.kind == HeavyQuery::Kind::kAbove ? value > query.limit : value >= query.limit;
  };
  std::erase_if(named, [&](const Candidate& one) { return !passes(one.estimate.high); });
  const bool all_pass =
      std::ranges::all_of(named, [&](const Candidate& one) { return passes(one.estimate.low); });
  if (all_pass && !(others && passes(*others))) return named;
  return undecided("which keys pass the threshold");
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
      ASSIGN_OR_RETURN(const Candidates chosen, view.heavy ? choose(cell, *view.heavy) : look_up(cell, view));
      for (const auto& [key, estimate] : chosen) {
        const std::size_t row = rows.find_or_add(key);
        if (row == result.rows()) result.add_row(key);
        result.values(row)[step] = estimate.value;
        result.low(row)[step] = estimate.low;
        result.high(row)[step] = estimate.high;
      }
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
  Result<Candidates> choose(const Cell& cell, const HeavyQuery& query) const {
    const FrequencySketch::View sketch(cell.sketch);
    if (sketch.totals().refused != 0) return undecided("anything, after a sum that its family cannot take");
    Candidates named;
    for (const Labels& key : cell.keys.named) {
      ASSIGN_OR_RETURN(const Estimate estimate, estimate_of(*family_, sketch, key));
      named.push_back({key, estimate});
    }
    if (query.kind != HeavyQuery::Kind::kTop)
      return certify_threshold(std::move(named), cell.keys.others, query);
    return certify_top(std::move(named), cell.keys.others, static_cast<std::size_t>(query.limit));
  }

  Result<Candidates> look_up(const Cell& cell, const TableView& view) const {
    const Labels& key = *view.only_key;
    if (!view.selects(key)) return Candidates();
    ASSIGN_OR_RETURN(const Estimate estimate, estimate_of(*family_, FrequencySketch::View(cell.sketch), key));
    if (std::ranges::count(cell.keys.named, key) > 0) return Candidates{{key, estimate}};
    if (!cell.keys.others) return Candidates();
    if (estimate.low > 0 || estimate.high < 0) return Candidates{{key, estimate}};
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
