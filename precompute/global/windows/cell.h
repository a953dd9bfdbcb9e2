#pragma once

#include <array>
#include <string>
#include <string_view>

#include "precompute/global/part_plan.h"
#include "precompute/panes/pane_layout.h"

namespace sketchcar {

/// The state of one row in one unit of a stream: a few numbers and perhaps a packed sketch.
///
/// A delta is a varint mask of the words that differ and, for each, the zigzag varint of the difference of
/// its bits. If the sketch differs too, a byte says how the rest is applied to it: 1 replaces it, 2 is XORed
/// onto it, and 3 is a DDSketch to add. A cell is stored, and first sent, as its delta from the empty cell.
/// No arithmetic on doubles is involved, so any chain of deltas gives back the very same bits.
struct Cell {
  /// Those that change most often come first, to fit the mask's first byte.
  enum Word : std::size_t {
    kCount,
    kLastTime,
    kSum,
    kMin,
    kMax,
    kLastValue,
    kFlags,
    kCompensation,
    kPreviousTime,
    kPreviousValue,
    kChanges,
    kFirstTime,
    kFirstValue,
    kLost,
    kLostCompensation,
    kResets,
    kStaleTime,
    kDeviations,
    kWordCount,
  };

  /// A point's value, or with no arguments a row that is merely present.
  static Cell of_value(double value = 0);
  /// Keeps the parts that `parts` names.
  static Cell of_pane(const Pane& pane, SummaryParts parts);
  /// Drops what no gated answer reads, so that it need not be sent.
  void trim_for_gate(SummaryParts parts);

  bool empty() const { return words[kFlags] == 0; }
  double real(Word word) const { return std::bit_cast<double>(words[word]); }
  double value() const { return real(kSum); }
  Pane pane() const;

  /// Empty if, and only if, `base` equals this.
  std::string delta_from(const Cell& base, const PartPlan& stream) const;
  /// Safe on any bytes, but the sketch that results is sound only if check() says so.
  Status apply(std::string_view delta, const PartPlan& stream);
  Status check(const PartPlan& stream) const;

  std::string stored(const PartPlan& stream) const { return delta_from({}, stream); }
  /// Requires the result of stored().
  static Cell load(std::string_view stored, const PartPlan& stream);

  friend bool operator==(const Cell&, const Cell&) = default;

  std::array<std::uint64_t, kWordCount> words{};
  std::string sketch;
};

/// The row of a kSketchWindows stream that holds the sketch. The others name its keys.
const Labels& sketch_row();

}  // namespace sketchcar
