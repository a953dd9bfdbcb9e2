#include "precompute/global/piece.h"

#include <cmath>

#include "precompute/histogram_components.h"
#include "promql/eval/route.h"
#include "promql/functions/rows.h"
#include "promql/model/allowance.h"

namespace sketchcar {

bool Piece::has_histograms() const {
  for (std::size_t row = 0; row < values.rows(); ++row) {
    if (is_component(values.labels(row))) return true;
  }
  return false;
}

std::size_t Piece::memory_bytes() const {
  std::size_t bytes = bytes_of(values);
  for (const CellRow& row : cells) {
    for (const std::string& cell : row.cells) bytes += sizeof(std::string) + cell.size();
  }
  return bytes;
}

void PieceJoiner::add(Piece piece, const TimeSet& times) {
  if (!piece.cells.empty() && !whole_.cells.empty() && piece.sketch != whole_.sketch) return;
  const TimeSet taken = steps_in(times, piece.grid).without(steps_);
  if (taken.empty()) return;
  steps_.add(taken);
  if (taken == all_steps(whole_.grid)) {
    whole_ = std::move(piece);
    return;
  }
  if (!piece.cells.empty()) whole_.sketch = piece.sketch;
  Doubt& doubt = whole_.values.doubt;
  doubt = {std::max(doubt.rank, piece.values.doubt.rank), std::max(doubt.delta, piece.values.doubt.delta)};
  for (const TimeRange range : taken.ranges()) copy(piece, piece.grid.within(range));
}

void PieceJoiner::copy(const Piece& piece, const Grid& part) {
  const std::size_t from = piece.grid.index_of(part.start);
  const std::size_t to = whole_.grid.index_of(part.start);
  for (std::size_t index = 0; index < piece.values.rows(); ++index) {
    Row row = piece.values.row(index);
    for (std::span<const double>* column : {&row.values, &row.low, &row.high}) {
      if (!column->empty()) *column = column->subspan(from, part.count);
    }
    if (!has_values(row.values)) continue;
    const std::size_t place = value_rows_.find_or_add(piece.values.labels(index));
    if (place == whole_.values.rows()) whole_.values.add_row(piece.values.labels(index));
    overlay(row, whole_.values, place, to);
  }
  for (const CellRow& row : piece.cells) {
    const std::size_t place = cell_rows_.find_or_add(row.labels);
    if (place == whole_.cells.size())
      whole_.cells.push_back({row.labels, std::vector<std::string>(whole_.grid.count)});
    std::ranges::copy(std::span(row.cells).subspan(from, part.count), &whole_.cells[place].cells[to]);
  }
}

void round_values(Matrix& values, double tolerance) {
  constexpr int kMantissaBits = 52;
  constexpr double kFinest = 1e-12;
  if (tolerance < kFinest) return;
  const int kept_bits = std::max(1, static_cast<int>(std::ceil(-std::log2(tolerance))) - 1);
  const std::uint64_t half = std::uint64_t{1} << (kMantissaBits - kept_bits - 1);
  const double short_integer = std::exp2(kept_bits + 7);
  values.add_intervals();
  for (std::size_t row = 0; row < values.rows(); ++row) {
    for (std::size_t step = 0; step < values.steps(); ++step) {
      double& value = values.values(row)[step];
      const auto bits = std::bit_cast<std::uint64_t>(value);
      const double size = std::abs(value);
      if (!(size > 1e-300 && size < 1e300) || bits % (2 * half) == 0) continue;
      if (size < short_integer && std::trunc(value) == value) continue;
      value = std::bit_cast<double>(bits - bits % (2 * half) + half);
      std::tie(values.low(row)[step], values.high(row)[step]) = bucket_around(value);
    }
  }
}

std::pair<double, double> bucket_around(double rounded) {
  const auto bits = std::bit_cast<std::uint64_t>(rounded);
  const std::uint64_t half = bits & (0 - bits);
  return std::minmax({std::bit_cast<double>(bits - half), std::bit_cast<double>(bits + half)});
}

}  // namespace sketchcar
