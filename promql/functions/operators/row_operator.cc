#include "promql/functions/operators/row_operator.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "promql/functions/native/operators.h"
#include "promql/functions/rows.h"
#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

using Column = std::span<const double>;

template <typename Combine>
[[gnu::always_inline]] inline void zip(Column left, Column right, double* __restrict out, Combine combine) {
  for (std::size_t step = 0; step < left.size(); ++step) {
    const double a = left[step];
    const double b = right[step];
    out[step] = kept_if(!is_absent(b), kept_if(!is_absent(a), combine(a, b)));
  }
}

template <typename Compare>
[[gnu::always_inline]] inline void zip_truth(Column left, Column right, double* out, Compare compare) {
  zip(left, right, out, [compare](double a, double b) { return compare(a, b) ? 1.0 : 0.0; });
}

/// Comparisons give 1 or 0.
SKETCHCAR_CPU_CLONES void compute(BinaryOp op, Column left, Column right, double* out) {
  switch (op) {
    case BinaryOp::kAdd: return zip(left, right, out, std::plus());
    case BinaryOp::kSubtract: return zip(left, right, out, std::minus());
    case BinaryOp::kMultiply: return zip(left, right, out, std::multiplies());
    case BinaryOp::kDivide: return zip(left, right, out, std::divides());
    case BinaryOp::kModulo: return zip(left, right, out, [](double a, double b) { return std::fmod(a, b); });
    case BinaryOp::kPower: return zip(left, right, out, [](double a, double b) { return std::pow(a, b); });
    case BinaryOp::kAtan2: return zip(left, right, out, [](double a, double b) { return std::atan2(a, b); });
    case BinaryOp::kAnd: return zip(left, right, out, [](double a, double) { return a; });
    case BinaryOp::kUnless:
      std::ranges::transform(left, right, out, [](double a, double b) { return kept_if(is_absent(b), a); });
      return;
    case BinaryOp::kEqual: return zip_truth(left, right, out, std::equal_to());
    case BinaryOp::kNotEqual: return zip_truth(left, right, out, std::not_equal_to());
    case BinaryOp::kLess: return zip_truth(left, right, out, std::less());
    case BinaryOp::kLessOrEqual: return zip_truth(left, right, out, std::less_equal());
    case BinaryOp::kGreater: return zip_truth(left, right, out, std::greater());
    default: return zip_truth(left, right, out, std::greater_equal());
  }
}

/// Replaces each 1 in `truths` by the value of `kept`, and all else by absence.
SKETCHCAR_CPU_CLONES void filter(Column kept, double* __restrict truths) {
  for (std::size_t step = 0; step < kept.size(); ++step)
    truths[step] = kept_if(truths[step] == 1, kept[step]);
}

Row with_ends(const Row& row) { return row.is_exact() ? Row{row.values, row.values, row.values} : row; }

}  // namespace

bool drops_name(const Binary& binary, const Dialect& dialect) {
  if (binary.op == BinaryOp::kAtan2) return dialect.since(2, 47);
  return binary.returns_bool || !is_comparison(binary.op);
}

RowOperator::RowOperator(const Binary& binary, std::size_t steps, bool keeps_right,
                         HistogramWorkspace* histograms)
    : op_(binary.op),
      returns_bool_(binary.returns_bool),
      keeps_right_(keeps_right),
      histograms_(histograms),
      values_(steps) {}

Result<Row> RowOperator::operator()(const Row& left, const Row& right) {
  compute(op_, left.values, right.values, values_.data());
  const bool is_exact = left.is_exact() && right.is_exact();
  if (!is_exact) {
    corner_.resize(values_.size());
    low_ = high_ = values_;
    RETURN_IF_ERROR(is_comparison(op_) ? bound_comparison(with_ends(left), with_ends(right))
                                       : bound_arithmetic(with_ends(left), with_ends(right)));
  }
  if (is_comparison(op_) && !returns_bool_) {
    const Row kept = with_ends(keeps_right_ ? right : left);
    filter(kept.values, values_.data());
    if (!is_exact) {
      filter(kept.low, low_.data());
      filter(kept.high, high_.data());
    }
  }
  for (std::size_t step = 0; histograms_ != nullptr && step < values_.size(); ++step) {
    const double a = left.values[step];
    const double b = right.values[step];
    if ((is_histogram(a) || is_histogram(b)) && !is_absent(a) && !is_absent(b))
      values_[step] = apply_to_histogram(op_, returns_bool_, a, b, *histograms_);
  }
  return is_exact ? Row{values_} : Row{values_, low_, high_};
}

// Away from a zero divisor, each of + - * / is monotone in each operand, so its extremes lie at the corners.
Status RowOperator::bound_arithmetic(const Row& left, const Row& right) {
  for (std::size_t step = 0; step < values_.size() && op_ == BinaryOp::kDivide; ++step) {
    const bool may_be_zero =
        right.low[step] <= 0 && right.high[step] >= 0 && right.low[step] < right.high[step];
    if (may_be_zero && !is_absent(values_[step])) return uncertified("whether a divisor is zero");
  }
  for (const Column left_end : {left.low, left.high}) {
    for (const Column right_end : {right.low, right.high}) {
      compute(op_, left_end, right_end, corner_.data());
      for (std::size_t step = 0; step < values_.size(); ++step) {
        if (std::isnan(corner_[step]) != std::isnan(values_[step]))
          return uncertified("whether a result is NaN");
        low_[step] = std::min(low_[step], corner_[step]);
        high_[step] = std::max(high_[step], corner_[step]);
      }
    }
  }
  return {};
}

Status RowOperator::bound_comparison(const Row& left, const Row& right) {
  if (op_ == BinaryOp::kEqual || op_ == BinaryOp::kNotEqual) {
    for (std::size_t step = 0; step < values_.size(); ++step) {
      const bool meet = left.low[step] <= right.high[step] && right.low[step] <= left.high[step];
      const bool has_width = left.low[step] < left.high[step] || right.low[step] < right.high[step];
      if (meet && has_width) return uncertified("a comparison");
    }
    return {};
  }
  // An inequality is decided if it comes out the same at the two corners most for and most against it.
  for (const auto& [left_end, right_end] :
       {std::pair(left.low, right.high), std::pair(left.high, right.low)}) {
    compute(op_, left_end, right_end, corner_.data());
    for (std::size_t step = 0; step < values_.size(); ++step) {
      if (!is_absent(values_[step]) && corner_[step] != values_[step]) return uncertified("a comparison");
    }
  }
  return {};
}

}  // namespace sketchcar
