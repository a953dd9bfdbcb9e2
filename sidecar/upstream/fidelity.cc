#include "sidecar/upstream/fidelity.h"

#include "sidecar/upstream/facts.h"
#include "sidecar/upstream/relabeling.h"

namespace sketchcar {
namespace {

constexpr Millis kAmbiguityInterval = 3 * kSecond;

}  // namespace

Result<std::map<std::string, std::string>> FidelityCheck::unfaithful_metrics(const StreamFacts& facts,
                                                                             const Plan& plan, Millis now) {
  if (upstream_ != nullptr && facts.forwarding.why_all.empty())
    RETURN_IF_ERROR(find_ambiguous_metrics(facts.external_labels, plan, now));
  std::vector<std::string> metrics;
  metrics.reserve(plan.metrics.size());
  for (const MetricPlan& metric : plan.metrics) metrics.push_back(metric.name);

  std::map<std::string, std::string> reasons = relabeled_metrics(facts.rules, metrics);
  for (const std::string& metric : metrics) {
    if (!facts.forwarding.why_all.empty()) {
      reasons[metric] = facts.forwarding.why_all;
    } else if (const auto found = ambiguous_.find(metric); found != ambiguous_.end()) {
      reasons.insert(*found);
    }
  }
  return reasons;
}

Status FidelityCheck::find_ambiguous_metrics(const ExternalLabels& external_labels, const Plan& plan,
                                             Millis now) {
  if (is_due(now)) checked_history_.clear();
  std::vector<std::string> unchecked;
  Millis history = 0;
  for (const MetricPlan& metric : plan.metrics) {
    const auto checked = checked_history_.find(metric.name);
    if (checked != checked_history_.end() && checked->second >= metric.history) continue;
    if (!ambiguous_.contains(metric.name)) unchecked.push_back(metric.name);
    history = std::max(history, metric.history);
  }
  const Millis since = std::max<Millis>(0, now - history);
  for (const auto& [name, value] : external_labels) {
    ASSIGN_OR_RETURN(const auto owners, fetch_metrics_with_label(*upstream_, unchecked, name, value, since));
    for (const std::string& metric : owners) {
      ambiguous_[metric] = fmt::format(
          "some of its series have {}=\"{}\" themselves, which cannot be told from the external label", name,
          value);
    }
  }
  for (const std::string& metric : unchecked) checked_history_[metric] = history;
  if (is_due(now)) next_check_ = now + kAmbiguityInterval;
  return {};
}

}  // namespace sketchcar
