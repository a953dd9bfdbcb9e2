#include "sidecar/upstream/fidelity.h"

#include "precompute/coverage/completeness.h"
#include "promql/model/time_text.h"
#include "promql/parser/printer.h"
#include "sidecar/http/api_reply.h"
#include "sidecar/upstream/relabeling.h"

namespace sketchcar {

Exclusions::Rule unfaithful_metrics(const StreamFacts& facts, Exclusions::Reasons ambiguous) {
  return [why_all = facts.forwarding.why_all, relabeled = relabeled_metrics(facts.rules),
          listed = Exclusions::listing(std::move(ambiguous))](std::string_view metric) {
    if (!why_all.empty()) return why_all;
    const std::string reason = relabeled(metric);
    return reason.empty() ? listed(metric) : reason;
  };
}

Status FidelityCheck::refresh(const StreamFacts& facts, Millis now) {
  constexpr Millis kInterval = 3 * kSecond;
  if (upstream_ == nullptr || !facts.forwarding.why_all.empty() || now < checked_at_ + kInterval) return {};
  for (const auto& [name, value] : facts.external_labels) {
    Form form{{"match[]", to_promql(Selector{{Matcher::equal(name, value)}})}};
    if (checked_at_ > kStartOfTime)
      form.add("start", format_seconds(checked_at_ - Completeness::kLongestBackdating));
    ASSIGN_OR_RETURN(const std::vector<std::string> owners,
                     value.empty() ? std::vector<std::string>() : fetch_metric_names(*upstream_, form));
    for (const std::string& metric : owners) {
      ambiguous_[metric] = fmt::format(
          "some of its series have {}=\"{}\" themselves, which cannot be told from the external label", name,
          value);
    }
  }
  checked_at_ = now;
  return {};
}

void FidelityCheck::reset(Exclusions::Reasons ambiguous) {
  ambiguous_ = std::move(ambiguous);
  checked_at_ = kStartOfTime;
}

}  // namespace sketchcar
