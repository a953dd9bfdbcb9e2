#pragma once

#include <algorithm>
#include <vector>

#include "precompute/sketches/ddsketch.h"
#include "promql/functions/rows.h"

namespace sketchcar {

/// One row under construction. It carries intervals only if one of its values has a width.
class EstimateRow {
 public:
  /// It holds anything until it is restarted or overwritten.
  explicit EstimateRow(std::size_t steps) : values_(steps) {}

  /// Makes every step absent.
  void restart() {
    std::ranges::fill(values_, absent_value());
    is_exact_ = true;
  }

  void set(std::size_t step, double value) {
    values_[step] = value;
    if (!is_exact_) low_[step] = high_[step] = value;
  }
  void set(std::size_t step, const Estimate& estimate) {
    if (!(estimate.low < estimate.high)) {
      set(step, estimate.value);
      return;
    }
    if (is_exact_) low_ = high_ = values_;
    is_exact_ = false;
    values_[step] = estimate.value;
    low_[step] = estimate.low;
    high_[step] = estimate.high;
  }
  /// For filling in every step of an exact row.
  std::span<double> overwrite() {
    is_exact_ = true;
    return values_;
  }

  bool empty() const { return !has_values(values_); }
  Row row() const { return is_exact_ ? Row{values_} : Row{values_, low_, high_}; }

  /// Gives nothing where every step is absent.
  void give(const Labels& labels, RowSink& sink) const {
    if (!empty()) sink.accept(labels, row());
  }

 private:
  ValueColumn values_;
  ValueColumn low_;
  ValueColumn high_;
  bool is_exact_ = true;
};

}  // namespace sketchcar
