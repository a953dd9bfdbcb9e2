#pragma once

#include "precompute/global/part_plan.h"
#include "precompute/global/piece.h"

namespace sketchcar {

class Allowance;
namespace wire {
class Piece;
}

/// Writes the successive pieces of one part, or reads them, as what each changes of the one before.
///
/// A row's labels are sent once. Then come all the rows so far, each with all its steps, as varints whose low
/// two bits say what the rest is:
///
///   0   So many values, less one, are each the same as the one before in their row. A run may span rows.
///   1   A rounded value, as the zigzag of its bucket less the row's last.
///   2   An integer, likewise.
///   3   With 0, there is no value. With n up to 8, so many bytes follow, to be XORed onto the row's last
///   such
///       value. With more, buckets now span 2^(n - 8) doubles.
///
/// Cells have only the lowest bit: a run, or else the length of a delta that follows.
/// Threads: one at a time.
class PieceCoder {
 public:
  explicit PieceCoder(PartPlan plan) : plan_(std::move(plan)) {}

  const PartPlan& plan() const { return plan_; }
  /// Requires the step of the plan, and that any interval is a bucket of round_values().
  void encode(const Piece& piece, wire::Piece& out);
  /// Safe on any message, but after a failure the coder is of no more use. Only the sketches of windows are
  /// checked here.
  Result<Piece> decode(const wire::Piece& in, Allowance& allowance);

 private:
  struct ValueState {
    std::uint64_t last = kStaleBits;
    bool is_rounded = false;
    std::uint64_t bucket = 0;
    std::uint64_t integer = 0;
    std::uint64_t other = 0;
  };

  void encode_values(const Matrix& values, wire::Piece& out);
  void append_value(double value, bool is_rounded, ValueState& state, std::string& out);
  void encode_cells(const Piece& piece, wire::Piece& out);
  Status decode_values(std::string_view bytes, Matrix& out);
  Status decode_cells(std::string_view bytes, Piece& out, Allowance& allowance);

  PartPlan plan_;
  Millis next_time_ = 0;
  int bucket_bits_ = 0;
  RowIndex value_rows_;
  std::vector<ValueState> values_;
  RowIndex cell_rows_;
  std::vector<std::string> cells_;
};

}  // namespace sketchcar
