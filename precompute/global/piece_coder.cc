#include "precompute/global/piece_coder.h"

#include <cmath>

#include "precompute/global/windows/cell.h"
#include "precompute/global/wire.pb.h"
#include "precompute/sketches/estimate_row.h"
#include "precompute/sketches/packed_labels.h"
#include "precompute/sketches/packing.h"
#include "promql/eval/route.h"
#include "promql/model/allowance.h"

namespace sketchcar {
namespace {

enum Tag : std::uint64_t { kRun, kBucket, kInteger, kOther };
constexpr int kTagBits = 2;
constexpr std::uint64_t kWordBytes = sizeof(std::uint64_t);
constexpr int kMantissaBits = 52;

Error damaged() { return {ErrorCode::kCorrupt, "a piece of an answer is damaged"}; }

void append_tagged(std::string& out, Tag tag, std::uint64_t number) {
  append_varint(out, number << kTagBits | tag);
}

/// For each row that `known` numbers, which row it is of those given. It numbers the new ones first.
template <typename LabelsOf>
std::vector<std::optional<std::size_t>> places_of(std::size_t rows, LabelsOf labels_of, RowIndex& known,
                                                  std::string& new_rows) {
  std::vector<std::optional<std::size_t>> places(known.size());
  for (std::size_t row = 0; row < rows; ++row) {
    const std::size_t number = known.find_or_add(labels_of(row));
    if (number == places.size()) append_labels(new_rows, labels_of(row));
    places.resize(known.size());
    places[number] = row;
  }
  return places;
}

Status read_rows(std::string_view bytes, RowIndex& known, Allowance& allowance) {
  for (ByteReader in(bytes); in.remaining() > 0;) {
    const Labels labels = read_labels(in);
    const std::size_t next = known.size();
    if (!in.ok() || known.find_or_add(labels) != next) return damaged();
    if (next % kRowsPerClaim == 0) RETURN_IF_ERROR(allowance.keep(kRowsPerClaim * 2 * labels.memory_bytes()));
  }
  return {};
}

// A sketch of points is held by itself, and has the delta of a cell with nothing else.

std::string delta_of(const std::string& base, const std::string& now, const PartPlan& plan) {
  if (plan.kind != PartKind::kPoints) return Cell::load(now, plan).delta_from(Cell::load(base, plan), plan);
  return Cell{.sketch = now}.delta_from({.sketch = base}, {});
}

Status apply_delta(std::string_view delta, const PartPlan& plan, std::string& held) {
  const bool is_pane = plan.kind != PartKind::kPoints;
  Cell cell = is_pane ? Cell::load(held, plan) : Cell{.sketch = std::move(held)};
  RETURN_IF_ERROR(is_pane ? cell.apply(delta, plan) : cell.apply(delta, {}));
  if (is_pane) RETURN_IF_ERROR(cell.check(plan));
  held = is_pane ? cell.stored(plan) : std::move(cell.sketch);
  return {};
}

}  // namespace

void PieceCoder::encode(const Piece& piece, wire::Piece& out) {
  out.set_skip(piece.grid.start - std::exchange(next_time_, piece.grid.at(piece.grid.count)));
  out.set_steps(piece.grid.count);
  encode_values(piece.values, out);
  encode_cells(piece, out);
}

// A run at the end is left out, here and among cells.
void PieceCoder::encode_values(const Matrix& values, wire::Piece& out) {
  const auto places = places_of(
      values.rows(), [&](std::size_t row) { return values.labels(row); }, value_rows_,
      *out.mutable_new_value_rows());
  values_.resize(places.size());
  std::string& bytes = *out.mutable_values();
  const std::vector<double> nothing(out.steps(), absent_value());
  std::uint64_t run = 0;
  for (std::size_t number = 0; number < places.size(); ++number) {
    const Row row = places[number] ? values.row(*places[number]) : Row{nothing};
    ValueState& state = values_[number];
    for (std::size_t step = 0; step < nothing.size(); ++step) {
      const bool is_rounded = !row.is_exact() && row.low[step] < row.high[step];
      if (std::bit_cast<std::uint64_t>(row.values[step]) == state.last && is_rounded == state.is_rounded) {
        ++run;
        continue;
      }
      if (run > 0) append_tagged(bytes, kRun, std::exchange(run, 0) - 1);
      append_value(row.values[step], is_rounded, state, bytes);
    }
  }
}

void PieceCoder::append_value(double value, bool is_rounded, ValueState& state, std::string& out) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  state.last = bits;
  state.is_rounded = is_rounded;
  if (is_absent(value)) return append_tagged(out, kOther, 0);
  if (is_rounded) {
    const int width = std::countr_zero(bits) + 1;
    if (std::exchange(bucket_bits_, width) != width) append_tagged(out, kOther, kWordBytes + width);
    return append_tagged(out, kBucket, zigzag((bits >> width) - std::exchange(state.bucket, bits >> width)));
  }
  if (std::abs(value) < 0x1p53 && std::trunc(value) == value && (value != 0 || bits == 0)) {
    const auto integer = static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
    return append_tagged(out, kInteger, zigzag(integer - std::exchange(state.integer, integer)));
  }
  const std::uint64_t change = bits ^ std::exchange(state.other, bits);
  const auto size = static_cast<std::size_t>((71 - std::countl_zero(change | 1)) / 8);
  append_tagged(out, kOther, size);
  out.append(reinterpret_cast<const char*>(&change), size);
}

void PieceCoder::encode_cells(const Piece& piece, wire::Piece& out) {
  const auto places = places_of(
      piece.cells.size(), [&](std::size_t row) { return piece.cells[row].labels; }, cell_rows_,
      *out.mutable_new_cell_rows());
  cells_.resize(places.size());
  std::string& bytes = *out.mutable_cells();
  const std::string nothing;
  std::uint64_t run = 0;
  for (std::size_t number = 0; number < places.size(); ++number) {
    for (std::size_t step = 0; step < piece.grid.count; ++step) {
      const std::string& cell = places[number] ? piece.cells[*places[number]].cells[step] : nothing;
      if (cell == cells_[number]) {
        ++run;
        continue;
      }
      if (run > 0) append_varint(bytes, (std::exchange(run, 0) - 1) << 1);
      const std::string delta = delta_of(std::exchange(cells_[number], cell), cell, plan_);
      append_varint(bytes, delta.size() << 1 | 1);
      bytes += delta;
    }
  }
}

Result<Piece> PieceCoder::decode(const wire::Piece& in, Allowance& allowance) {
  constexpr Millis kFarthest = kEndOfTime / 4;
  if (in.steps() == 0 || in.steps() > std::min<std::uint64_t>(kMostSteps, kFarthest / plan_.length) ||
      in.skip() < -kEndOfTime || in.skip() > kEndOfTime || std::abs(next_time_ + in.skip()) > kFarthest)
    return damaged();
  Piece piece{{next_time_ + in.skip(), plan_.length, in.steps()}, Matrix(in.steps()), {}, plan_.sketch};
  next_time_ = piece.grid.at(piece.grid.count);
  RETURN_IF_ERROR(read_rows(in.new_value_rows(), value_rows_, allowance));
  RETURN_IF_ERROR(read_rows(in.new_cell_rows(), cell_rows_, allowance));
  values_.resize(value_rows_.size());
  cells_.resize(cell_rows_.size());
  const std::size_t columns = values_.size() + sizeof(std::string) / sizeof(double) * cells_.size();
  RETURN_IF_ERROR(allowance.check_points(std::max<std::size_t>(columns, 1), in.steps()));
  RETURN_IF_ERROR(allowance.keep(bytes_of(columns, in.steps())));
  RETURN_IF_ERROR(decode_values(in.values(), piece.values));
  RETURN_IF_ERROR(decode_cells(in.cells(), piece, allowance));
  return piece;
}

Status PieceCoder::decode_values(std::string_view bytes, Matrix& out) {
  ByteReader in(bytes);
  std::uint64_t run = 0;
  const auto advance = [&](ValueState& state) {
    std::uint64_t word = in.varint();
    if (word % 4 == kOther && word >> kTagBits > kWordBytes) {
      bucket_bits_ =
          static_cast<int>(std::min<std::uint64_t>((word >> kTagBits) - kWordBytes, kMantissaBits));
      word = in.varint();
    }
    const std::uint64_t number = word >> kTagBits;
    if (word % 4 == kRun) return void(run = number);
    state.is_rounded = word % 4 == kBucket;
    if (state.is_rounded) {
      if (bucket_bits_ == 0) return in.fail();
      state.bucket += unzigzag(number);
      state.last = (state.bucket << 1 | 1) << (bucket_bits_ - 1);
    } else if (word % 4 == kInteger) {
      state.integer += unzigzag(number);
      state.last =
          std::bit_cast<std::uint64_t>(static_cast<double>(static_cast<std::int64_t>(state.integer)));
    } else {
      std::uint64_t change = 0;
      const std::uint8_t* const start = in.take(number);
      if (number > kWordBytes || !in.ok()) return in.fail();
      std::memcpy(&change, start, number);
      state.last = number == 0 ? kStaleBits : state.other ^= change;
    }
  };
  out.reserve(values_.size());
  EstimateRow row(out.steps());
  for (std::size_t number = 0; number < values_.size(); ++number) {
    ValueState& state = values_[number];
    row.restart();
    for (std::size_t step = 0; step < out.steps(); ++step) {
      if (run > 0) {
        --run;
      } else if (in.remaining() > 0) {
        advance(state);
      }
      const auto value = std::bit_cast<double>(state.last);
      const auto [low, high] = state.is_rounded ? bucket_around(value) : std::pair(value, value);
      row.set(step, Estimate{value, low, high});
    }
    row.give(value_rows_.labels(number), out);
  }
  return in.ok() && in.remaining() == 0 ? Status() : damaged();
}

Status PieceCoder::decode_cells(std::string_view bytes, Piece& out, Allowance& allowance) {
  ByteReader in(bytes);
  std::uint64_t run = 0;
  for (std::size_t number = 0; number < cells_.size(); ++number) {
    std::string& held = cells_[number];
    CellRow row{cell_rows_.labels(number), std::vector<std::string>(out.grid.count)};
    bool has_any = false;
    for (std::string& cell : row.cells) {
      if (run > 0) {
        --run;
      } else if (in.remaining() > 0) {
        const std::uint64_t word = in.varint();
        const auto* const delta = reinterpret_cast<const char*>(in.take(word % 2 * (word / 2)));
        if (!in.ok()) return damaged();
        if (word % 2 == 0) run = word / 2;
        if (word % 2 == 1) RETURN_IF_ERROR(apply_delta({delta, word / 2}, plan_, held));
      }
      if (held.empty()) continue;
      RETURN_IF_ERROR(allowance.keep(held.size()));
      cell = held;
      has_any = true;
    }
    if (has_any) out.cells.push_back(std::move(row));
  }
  return in.remaining() == 0 ? Status() : damaged();
}

}  // namespace sketchcar
