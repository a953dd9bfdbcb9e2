// Reads the Count-Min, Count-Sketch and HyperLogLog windows that the first release pushed.

#include "precompute/global/windows/cell.h"
#include "precompute/global/windows/pane_reader.h"
#include "precompute/sketches/bounds.h"
#include "precompute/sketches/hyperloglog.h"
#include "precompute/tables/heavy_choice.h"
#include "precompute/tables/sketch_cells.h"

namespace sketchcar {
namespace {

/// The packed sketch of each unit in `range`, by its time.
Result<std::map<Millis, std::string>> sketches_in(const StreamCopy& copy, TimeRange range) {
  std::map<Millis, std::string> sketches;
  const Grid units = units_touching(range, copy.plan().length);
  const std::optional<std::size_t> row = copy.cells().find(sketch_row());
  for (std::size_t unit = 0; row && unit < units.count; ++unit) {
    const Millis time = units.at(unit);
    Cell cell = Cell::load(copy.cells().cell(*row, time), copy.plan());
    const Millis last = cell.pane().summary.last.time;
    const bool is_gated = copy.open_unit(time) != nullptr && copy.open_unit(time)->epsilon > 0;
    if (cell.sketch.empty() || (!is_gated && last < range.first)) continue;
    if (is_gated || range.first > time - units.step + 1 || last > range.last)
      return Error{ErrorCode::kInexact, "the range cuts a window that it pushed"};
    sketches.emplace(time, std::move(cell.sketch));
  }
  return sketches;
}

Result<WeighedKeys> weigh_keys(const StreamCopy& copy, const std::map<Millis, std::string>& sketches) {
  const std::unique_ptr<FrequencySketch> sum = make_frequency_sketch(copy.plan().sketch);
  for (const auto& [time, packed] : sketches) RETURN_IF_ERROR(sum->merge(packed, Direction::kAdd));
  std::string packed;
  sum->pack(packed);
  WeighedKeys keys;
  if (packed.empty()) return keys;
  const FrequencySketch::View view(packed);
  const PackedRows& cells = copy.cells();
  for (std::size_t row = 0; row < cells.size(); ++row) {
    const auto lacks_key = [&](const auto& unit) { return cells.cell(row, unit.first).empty(); };
    if (cells.labels(row) == sketch_row() || std::ranges::all_of(sketches, lacks_key)) continue;
    ASSIGN_OR_RETURN(const Estimate estimate, estimate_of(*sum, view, cells.labels(row)));
    keys.push_back({cells.labels(row), estimate});
  }
  return keys;
}

}  // namespace

Result<Piece> read_sketch_windows(const StreamCopy& copy, const Windows& windows) {
  const SketchParams& params = copy.plan().sketch;
  const std::size_t steps = windows.ends.count;
  Piece piece{windows.ends, Matrix(steps), {}, params};
  if (params.family == Family::kHll) piece.cells.push_back({{}, std::vector<std::string>(steps)});
  piece.values.add_intervals();
  piece.values.doubt.delta = local_error(params)->delta;
  RowIndex rows;
  for (std::size_t step = 0; step < steps; ++step) {
    ASSIGN_OR_RETURN(const auto sketches, sketches_in(copy, windows.at(step)));
    if (params.family == Family::kHll) {
      HyperLogLog all(params);
      for (const auto& [time, packed] : sketches) all.add_packed(packed);
      all.pack(piece.cells[0].cells[step]);
    } else {
      ASSIGN_OR_RETURN(const WeighedKeys keys, weigh_keys(copy, sketches));
      write_keys(keys, step, rows, piece.values);
    }
  }
  return piece;
}

}  // namespace sketchcar
