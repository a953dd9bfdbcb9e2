#include "precompute/global/stream_copy.h"

#include "precompute/sketches/estimate_row.h"

namespace sketchcar {
namespace {

/// Whether it is rounded, and then its bytes from the highest down to the last that is not zero.
void pack_value(const Row& row, std::size_t step, std::string& out) {
  if (is_absent(row.values[step])) return;
  out += static_cast<char>(!row.is_exact() && row.low[step] < row.high[step]);
  for (auto bits = std::bit_cast<std::uint64_t>(row.values[step]); bits != 0; bits <<= 8)
    out += static_cast<char>(bits >> 56);
}

Estimate unpack_value(std::string_view cell) {
  std::uint64_t bits = 0;
  for (std::size_t i = 1; i < cell.size(); ++i)
    bits |= std::uint64_t{static_cast<std::uint8_t>(cell[i])} << (64 - 8 * i);
  const auto value = std::bit_cast<double>(bits);
  const auto [low, high] = cell[0] != 0 ? bucket_around(value) : std::pair(value, value);
  return {value, low, high};
}

}  // namespace

StreamCopy::StreamCopy(const PartPlan& plan)
    : plan_(plan), key_(table_key(*plan.expr)), values_(plan.length), cells_(plan.length) {}

const OpenState* StreamCopy::open_unit(Millis time) const {
  const auto found = open_units_.find(time);
  return found != open_units_.end() ? &found->second : nullptr;
}

TimeRange StreamCopy::span() const {
  TimeRange span;
  if (!final_units_.empty())
    span = {final_units_.ranges().front().first, final_units_.ranges().back().last + 1 - plan_.length};
  for (const auto& [time, state] : open_units_) span.extend_to(time);
  return span;
}

void StreamCopy::apply(const StreamUpdate& update) {
  const auto& [plan, piece, open, withdrawn] = update;
  withdraw(withdrawn);
  const Grid& grid = piece.grid;
  if (grid.count == 0) return;
  withdraw(TimeSet(plan_.extent_of(grid.span())));
  values_.clear(grid);
  cells_.clear(grid);
  has_histograms_ |= piece.has_histograms();
  for (std::size_t index = 0; index < piece.values.rows(); ++index) {
    const Row row = piece.values.row(index);
    values_.write(piece.values.labels(index), grid,
                  [&](std::size_t step, std::string& out) { pack_value(row, step, out); });
  }
  for (const CellRow& row : piece.cells)
    cells_.write(row.labels, grid, [&](std::size_t step, std::string& out) { out += row.cells[step]; });
  sure_units_.add(plan_.extent_of(grid.span()));
  if (!open) final_units_.add(plan_.extent_of(grid.span()));
  for (std::size_t step = 0; open && step < grid.count; ++step) open_units_[grid.at(step)] = *open;
}

void StreamCopy::withdraw(const TimeSet& units) {
  for (const TimeRange range : units.ranges()) final_units_.remove(plan_.extent_of(range));
  std::erase_if(open_units_, [&](const auto& unit) { return units.contains({unit.first, unit.first}); });
}

void StreamCopy::drop_before(Millis time) {
  withdraw(TimeSet({kStartOfTime, time - 1}));
  sure_units_.remove({kStartOfTime, time - 1});
  values_.drop_before(time);
  cells_.drop_before(time);
}

TimeSet StreamCopy::times(bool is_alive, bool takes_doubted) const {
  const Millis shift = plan_.kind == PartKind::kPoints ? 0 : 1 - plan_.length;
  TimeSet times = final_units_.moved(shift, shift);
  for (const auto& [time, state] : open_units_)
    times.add(
        {time + shift, std::min(time + shift + plan_.length - 1, is_alive ? state.until : state.front)});
  return takes_doubted ? times : times.intersection(sure_units_.moved(shift, shift));
}

Piece StreamCopy::read(const TableView& view, const Grid& grid) const {
  Piece piece{grid, Matrix(grid.count), {}, plan_.sketch};
  EstimateRow values(grid.count);
  for (std::size_t row = 0; row < values_.size(); ++row) {
    if (!view.selects(values_.labels(row))) continue;
    values.restart();
    for (std::size_t step = 0; step < grid.count; ++step) {
      if (const std::string_view cell = values_.cell(row, grid.at(step)); !cell.empty())
        values.set(step, unpack_value(cell));
    }
    values.give(values_.labels(row), piece.values);
  }
  for (std::size_t row = 0; row < cells_.size(); ++row) {
    if (!view.selects(cells_.labels(row))) continue;
    std::vector<std::string> cells(grid.count);
    for (std::size_t step = 0; step < grid.count; ++step) cells[step] = cells_.cell(row, grid.at(step));
    if (!std::ranges::all_of(cells, &std::string::empty))
      piece.cells.push_back({cells_.labels(row), std::move(cells)});
  }
  return piece;
}

Status StreamCopy::save(const std::function<Status(StreamUpdate)>& take) const {
  constexpr std::size_t kCellsAtOnce = 1 << 18;
  constexpr std::size_t kWeightOfSketch = 256;
  const std::size_t stride = 1 + kCellsAtOnce / (1 + values_.size() + kWeightOfSketch * cells_.size());
  for (const TimeRange range : final_units_.ranges()) {
    const Grid units = Grid::multiples(plan_.length, range);
    for (std::size_t first = 0; first < units.count; first += stride)
      RETURN_IF_ERROR(take({plan_, read({}, units.slice(first, std::min(stride, units.count - first)))}));
  }
  for (const auto& [time, state] : open_units_)
    RETURN_IF_ERROR(take({plan_, read({}, {time, plan_.length, 1}), state}));
  return {};
}

}  // namespace sketchcar
