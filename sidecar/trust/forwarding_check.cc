#include "sidecar/trust/forwarding_check.h"

#include <algorithm>

#include "promql/eval/traits.h"
#include "promql/model/time_text.h"
#include "promql/parser/printer.h"
#include "sidecar/present/reads.h"

namespace sketchcar {
namespace {

bool is_asked_for(const RemoteStore& store, const Selector& selector) {
  return std::ranges::all_of(store.required_matchers, [&](const auto& required) {
    return std::ranges::any_of(selector.matchers, [&](const Matcher& matcher) {
      return matcher.type() == MatchType::kEqual && matcher.name() == required.first &&
             matcher.value() == required.second;
    });
  });
}

}  // namespace

Status check_forwarding(const ForwardingRules& rules, const QueryParameters& asked, const Dialect& server) {
  if (!rules.why_all.empty()) return Error{ErrorCode::kUnsupported, rules.why_all};
  if (rules.remote_stores.empty()) return {};

  const ExprPtr fixed = fix_anchors(*asked.expr, {asked.grid.start, asked.end.value_or(asked.grid.end())});
  const std::vector<SampleRead> reads =
      reads_of(fixed ? *fixed : *asked.expr, asked.grid.span(), asked.dialect_on(server));
  // Prometheus decides once for the whole query, and a store that it asks may send later samples too. So an
  // answer cannot be pieced together from the times before `until` and those after.
  Millis earliest = kEndOfTime;
  for (const SampleRead& read : reads) earliest = std::min(earliest, read.range.first);
  for (const RemoteStore& store : rules.remote_stores) {
    for (const SampleRead& read : reads) {
      if (earliest > store.until || !is_asked_for(store, read.selector)) continue;
      return make_error(ErrorCode::kNotCovered, "upstream's remote_read store may add to {}{}",
                        to_promql(read.selector),
                        store.until < kEndOfTime ? " up to " + format_rfc3339(store.until) : "");
    }
  }
  return {};
}

}  // namespace sketchcar
