#include "sidecar/engine/doubted_metrics.h"

#include "promql/parser/inspect.h"

namespace sketchcar {

void DoubtedMetrics::replace(Reasons reasons) {
  const std::lock_guard lock(mutex_);
  reasons_ = std::move(reasons);
}

void DoubtedMetrics::doubt_all(std::string_view reason) {
  const std::lock_guard lock(mutex_);
  reason_for_all_ = reason;
}

DoubtedMetrics::Reasons DoubtedMetrics::reasons() const {
  const std::lock_guard lock(mutex_);
  return reasons_;
}

std::string DoubtedMetrics::reason_for(const std::string& metric) const {
  const std::lock_guard lock(mutex_);
  const auto found = reasons_.find(metric);
  return found != reasons_.end() ? found->second : reason_for_all_;
}

Status DoubtedMetrics::check(const Expr& query) const {
  if (const std::lock_guard lock(mutex_); reasons_.empty() && reason_for_all_.empty()) return {};
  if (const Selector* selector = selector_of(query)) {
    // One that names no metric is never answered here.
    for (const std::string& metric : selector->metric_names().value_or(std::vector<std::string>())) {
      if (const std::string reason = reason_for(metric); !reason.empty())
        return make_error(ErrorCode::kNotCovered, "{} is in doubt: {}", metric, reason);
    }
  }
  for (const ExprPtr& operand : children(query)) RETURN_IF_ERROR(check(*operand));
  return {};
}

}  // namespace sketchcar
