#include "promql/functions/native/workspace.h"

#include <cmath>

#include "promql/model/matrix.h"

namespace sketchcar {

bool HistogramWorkspace::can_add(const Histogram& total, const Histogram& more, const Purpose& purpose) {
  const bool is_same_kind = total.is_custom() == more.is_custom();
  if (is_same_kind && total.custom_bounds == more.custom_bounds) [[likely]]
    return true;
  if (may_skip_buckets_) give_up("whether histograms with unlike buckets add up");
  if (is_same_kind && dialect.since(3, 8)) {
    notes.inform(fmt::format("mismatched custom buckets were reconciled during {}", purpose.activity));
    return true;
  }
  if (!purpose.operator_name.empty()) {
    notes.warn(
        fmt::format("incompatible bucket layout encountered for binary operator {}", purpose.operator_name));
  } else {
    notes.warn(fmt::format("vector contains {} for metric name {:?}",
                           is_same_kind ? "histograms with incompatible custom buckets"
                                        : "a mix of histograms with exponential and custom buckets schemas",
                           purpose.metric_name));
  }
  return false;
}

bool HistogramWorkspace::add(Histogram& total, const Histogram& more, const Purpose& purpose, double sign) {
  if (!can_add(total, more, purpose)) return false;
  if ((total.may_follow_reset || more.may_follow_reset) && minds_conflicts())
    give_up("whether the resets of the histograms in a sum conflict");
  total.add(more, sign);
  total.is_scaled = total.is_scaled || more.is_scaled;
  total.is_gauge = total.is_gauge || more.is_gauge;
  total.terms += more.terms;
  total.may_be_negative = total.may_be_negative || more.may_be_negative || sign < 0;
  check_cancelling(total);
  // What is left then turns on the order of the terms, and on how the version at hand makes up for rounding.
  constexpr double kCancelled = 1e-6;
  if ((total.terms > 2 && std::abs(total.sum) < kCancelled * std::abs(more.sum)) || std::isinf(total.count) ||
      (std::isinf(total.sum) && std::isfinite(more.sum)))
    give_up("a sum of histograms that cancels out or overflows");
  return true;
}

void HistogramWorkspace::take_mean(Histogram& total, std::size_t count) {
  total.divide(static_cast<double>(count));
  total.is_scaled = true;
  // Prometheus keeps a running mean, which rounds even with two terms.
  if (count > 1) ++total.terms;
  // It subtracts to do so, which in 3.7 alone gives a gauge.
  total.is_gauge = total.is_gauge || (count > 1 && dialect.since(3, 7) && !dialect.since(3, 8));
  check_cancelling(total);
}

void HistogramWorkspace::check_cancelling(const Histogram& total) {
  if (total.may_be_negative && total.is_rough()) give_up("which buckets of histograms cancel out");
}

bool HistogramWorkspace::is_reset(const Histogram& previous, const Histogram& histogram) const {
  return (!dialect.since(3, 8) && histogram.custom_bounds != previous.custom_bounds) ||
         histogram.is_reset_since(previous);
}

bool HistogramWorkspace::are_equal(const Histogram& a, const Histogram& b) {
  const bool has_same_counts = a.has_same_counts(b);
  if (may_skip_buckets_ || a.is_rough() || b.is_rough() ||
      (has_same_counts && !(a.is_compact && b.is_compact)))
    give_up("whether two histograms are equal");
  return has_same_counts;
}

void HistogramWorkspace::give_up(std::string_view what) {
  if (!has_upstream || !status_.ok()) return;
  status_ = make_error(ErrorCode::kUnsupported, "{} depends on how Prometheus has stored them", what);
}

Status HistogramWorkspace::check() {
  if (const std::size_t bytes = pool->memory_bytes(); bytes > counted_bytes_)
    RETURN_IF_ERROR(allowance.keep(bytes - std::exchange(counted_bytes_, bytes)));
  RETURN_IF_ERROR(allowance.check());
  return status_;
}

bool drop_histograms(std::span<double> values) {
  bool has_any = false;
  for (double& value : values) {
    has_any |= is_histogram(value);
    value = kept_if(!is_histogram(value), value);
  }
  return has_any;
}

}  // namespace sketchcar
