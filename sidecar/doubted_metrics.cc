#include "sidecar/doubted_metrics.h"

#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

Status check_reads(const Expr& expr, const DoubtedMetrics::Reasons& reasons) {
  if (const Selector* selector = selector_of(expr)) {
    // One that names no metric is never answered here.
    for (const std::string& metric : selector->metric_names().value_or(std::vector<std::string>())) {
      if (const auto found = reasons.find(metric); found != reasons.end())
        return make_error(ErrorCode::kNotCovered, "{} is in doubt: {}", metric, found->second);
    }
  }
  for (const ExprPtr& operand : children(expr)) RETURN_IF_ERROR(check_reads(*operand, reasons));
  return {};
}

}  // namespace

void DoubtedMetrics::replace(Reasons reasons) {
  auto next = std::make_shared<const Reasons>(std::move(reasons));
  const std::lock_guard lock(mutex_);
  reasons_ = std::move(next);
}

std::shared_ptr<const DoubtedMetrics::Reasons> DoubtedMetrics::reasons() const {
  const std::lock_guard lock(mutex_);
  return reasons_;
}

Status DoubtedMetrics::check(const Expr& query) const {
  const std::shared_ptr<const Reasons> current = reasons();
  return current->empty() ? Status() : check_reads(query, *current);
}

}  // namespace sketchcar
