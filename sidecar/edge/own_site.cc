#include "sidecar/edge/own_site.h"

#include "precompute/global/frame.h"
#include "precompute/leaves.h"
#include "promql/eval/route.h"
#include "promql/parser/printer.h"
#include "sidecar/http/url.h"
#include "sidecar/upstream/whole_reply.h"

namespace sketchcar {

OwnSite::OwnSite(const Settings& settings, Engine& engine, const Api& api, Terms terms)
    : has_upstream_(settings.upstream.has_value()), engine_(engine), api_(api), terms_(std::move(terms)) {}

Dialect OwnSite::dialect() const {
  const std::shared_ptr<const EngineSetup> setup = engine_.setup();
  Dialect dialect = setup ? setup->dialect : Dialect();
  if (!has_upstream_) dialect.version = terms_.version;
  dialect.lookback = terms_.lookback.value_or(dialect.lookback);
  return dialect;
}

Result<Answer> OwnSite::evaluate(const ExprPtr& expr, const Grid& grid) {
  return api_.queries().evaluate_part({.kind = QueryKind::kRange,
                                       .text = to_promql(*expr),
                                       .expr = expr,
                                       .grid = grid,
                                       .lookback = terms_.lookback,
                                       .version = dialect().version,
                                       .must_be_exact = true},
                                      terms_.caller);
}

TimeSet OwnSite::held_times(const Expr& expr, const Grid& grid) {
  const Dialect semantics = dialect();
  Millis until = kEndOfTime;
  for (const Leaf& leaf : leaves_of(expr, grid.step, semantics)) {
    // With no upstream, samples that may be on their way are excused only in a query that ends among them.
    const StreamProgress reached = progress(*leaf.selector);
    const bool is_excused = has_upstream_ || grid.end() <= reached.answerable + leaf.nearest;
    until = std::min(until, (is_excused ? reached.answerable : reached.settled) + leaf.nearest);
  }
  const TimeSet held =
      local_times(expr, grid, semantics, *engine_.store().source(semantics), Precision::kExact);
  return steps_in(held.clipped({kStartOfTime, until}), grid);
}

Status OwnSite::read_samples(const Selector& selector, TimeRange range, const Source::TakeSamples& take) {
  RETURN_IF_ERROR(engine_.store().check_answered(selector));
  return engine_.store().source(dialect())->read_samples(selector, range, take);
}

StreamProgress OwnSite::progress(const Selector& selector) {
  const Store& store = engine_.store();
  StreamProgress progress = store.progress();
  if (has_upstream_) {
    progress.settled = store.complete_until();
    for (const auto& [metric, until] : store.complete_until(selector)) {
      if (until > kStartOfTime) progress.settled = std::min(progress.settled, until);
    }
    if (!terms_.takes_arrived) progress.front = progress.highest = progress.answerable = progress.settled;
  }
  progress.settled = std::min(progress.settled, terms_.settled_until);
  return progress;
}

Result<std::string> OwnSite::get(const std::string& target) const {
  ASSIGN_OR_RETURN(const std::string path, normalize_path(path_of(target)));
  if (path != "/api/v1/labels" && path != "/api/v1/series" && path != "/api/v1/query" &&
      !path.starts_with("/api/v1/label/"))
    return make_error(ErrorCode::kUnsupported, "a hub may not ask for {}", path);
  HttpResponse response = api_.handle({.method = "GET", .target = target, .caller = terms_.caller});
  RETURN_IF_ERROR(gather(response, kMostMessageBytes, terms_.caller));
  if (response.rest) return Error{ErrorCode::kTooLarge, "its answer is too long to send"};
  if (response.status == 200) return std::move(response.body);
  return Error{ErrorCode::kUnavailable, error_in_reply(response.status, response.body).message};
}

}  // namespace sketchcar
