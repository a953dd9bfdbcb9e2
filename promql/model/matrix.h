#pragma once

#include <span>
#include <vector>

#include "promql/model/labels.h"
#include "promql/model/sample.h"
#include "promql/model/spare_blocks.h"

namespace sketchcar {

/// Marks a step at which a series has no value. No result is ever a stale marker, so its bits are free.
inline double absent_value() { return stale_marker(); }
inline bool is_absent(double value) { return is_stale(value); }

/// By a mask, since a conditional keeps a loop from being vectorised.
[[gnu::always_inline]] inline double kept_if(bool is_kept, double value, double otherwise = absent_value()) {
  const std::uint64_t mask = -static_cast<std::uint64_t>(is_kept);
  return std::bit_cast<double>((std::bit_cast<std::uint64_t>(value) & mask) |
                               (std::bit_cast<std::uint64_t>(otherwise) & ~mask));
}

/// `result` if `value` is present.
[[gnu::always_inline]] inline double unless_absent(double value, double result,
                                                   double otherwise = absent_value()) {
  return kept_if(!is_absent(value), result, otherwise);
}

/// One series' values at each step of a grid. Whether a value is present is always certain.
struct Row {
  std::span<const double> values;
  /// Empty where the row is exact. Otherwise the true value of each present step lies in [low, high].
  /// NaN and infinite values are always exact, and stand in all three columns.
  std::span<const double> low;
  std::span<const double> high;

  bool is_exact() const { return low.empty(); }
};

/// What the intervals of a set of rows leave unsaid.
struct Doubt {
  double rank = 0;   ///< The intervals hold a quantile up to this far from the one asked for.
  double delta = 0;  ///< The chance that any one interval misses.
};

class GroupSink;

/// Takes rows one at a time, so that a wide selection need not be held whole.
class RowSink {
 public:
  virtual ~RowSink() = default;
  /// The row's columns die when this returns.
  virtual void accept(const Labels& labels, const Row& row) = 0;
  /// Says that up to so many rows are about to come.
  virtual void expect(std::size_t /*rows*/) {}
  /// A quicker way in, where only the group of each row matters. Either all rows go that way, or none.
  virtual GroupSink* by_group() { return nullptr; }
};

/// The most values that room is made for before they come, and so before they count against any limit.
constexpr std::size_t kMostExpectedValues = 1 << 20;

/// An instant vector at every step of a grid, a row for each series. A scalar is one row without labels.
class Matrix final : public RowSink {
 public:
  Matrix() = default;
  explicit Matrix(std::size_t steps) : steps_(steps) {}

  std::size_t steps() const { return steps_; }
  std::size_t rows() const { return labels_.size(); }
  bool is_exact() const { return !has_intervals_; }

  const Labels& labels(std::size_t row) const { return labels_[row]; }
  void set_labels(std::size_t row, Labels labels) { labels_[row] = std::move(labels); }
  Row row(std::size_t index) const;

  // Adding a row invalidates these. low() and high() require !is_exact().
  std::span<double> values(std::size_t row) { return {values_.data() + row * steps_, steps_}; }
  std::span<double> low(std::size_t row) { return {low_.data() + row * steps_, steps_}; }
  std::span<double> high(std::size_t row) { return {high_.data() + row * steps_, steps_}; }

  void reserve(std::size_t rows);
  /// Keeps the room.
  void clear();
  /// Appends a row that is absent at every step, and returns its index.
  std::size_t add_row(Labels labels);
  /// Appends a copy of `row`.
  void accept(const Labels& labels, const Row& row) override;
  /// Gives every value an interval, of no width where it had none.
  void add_intervals();

  Doubt doubt;

 private:
  std::size_t steps_ = 0;
  bool has_intervals_ = false;
  std::vector<Labels> labels_;
  ValueColumn values_;
  ValueColumn low_;
  ValueColumn high_;
};

}  // namespace sketchcar
