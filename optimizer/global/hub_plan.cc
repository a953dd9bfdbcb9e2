#include "optimizer/global/hub_plan.h"

#include "precompute/leaves.h"
#include "precompute/query_shape.h"
#include "precompute/sketches/seeding.h"
#include "promql/eval/evaluator.h"
#include "promql/eval/traits.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

Result<ExprPtr> parse_supported(const std::string& text, const Dialect& dialect) {
  ASSIGN_OR_RETURN(ExprPtr expr, parse_query(text, dialect.version));
  RETURN_IF_ERROR(check_supported(*expr, dialect));
  return expr;
}

void add_stream(const HubStream& stream, HubPlan& plan) {
  HubStream& shared = plan.streams.try_emplace(stream.plan.id(), stream).first->second;
  shared.plan.max_epsilon = std::min(shared.plan.max_epsilon, stream.plan.max_epsilon);
  shared.plan.history = std::max(shared.plan.history, stream.plan.history);
  if (shared.need != stream.need) shared.need = HubStream::Need::kAll;
}

void index_query(std::size_t number, const Dialect& dialect, HubPlan& plan) {
  const HubQuery& query = plan.queries[number];
  const Expr& expr = **query.expr;
  plan.queries_by_text.try_emplace(to_promql(expr), number);
  std::size_t& strictest =
      plan.queries_by_text.try_emplace("like " + query_shape(expr), number).first->second;
  if (plan.queries[strictest].settings.options.target.relative > query.settings.options.target.relative)
    strictest = number;
  const Millis window = query.settings.options.window.value_or(kDefaultWindow);
  for (const Leaf& leaf : leaves_of(expr, window, dialect)) {
    const auto names = leaf.selector->metric_names();
    if (!names || leaf.length < window) continue;
    Millis& shortest = plan.windows_by_metric.try_emplace(*names, window).first->second;
    shortest = std::min(shortest, window);
  }
}

}  // namespace

SketchParams HubQuery::sketch() const {
  const auto is_sketch = [](const HubStream& stream) { return stream.plan.sketch != SketchParams(); };
  if (const auto found = std::ranges::find_if(streams, is_sketch); found != streams.end())
    return found->plan.sketch;
  const auto found = std::ranges::find_if(
      split.parts, [](const SplitPart& part) { return part.plan.sketch != SketchParams(); });
  return found != split.parts.end() ? found->plan.sketch : SketchParams();
}

const QueryOptions* HubPlan::options_for(const Expr& expr) const {
  if (queries_by_text.empty()) return nullptr;
  auto found = queries_by_text.find(to_promql(expr));
  if (found == queries_by_text.end()) found = queries_by_text.find("like " + query_shape(expr));
  return found != queries_by_text.end() ? &queries[found->second].settings.options : nullptr;
}

std::optional<Millis> HubPlan::window_of(const Selector& selector) const {
  const auto found = windows_by_metric.find(selector.metric_names().value_or(std::vector<std::string>()));
  return found != windows_by_metric.end() ? std::optional(found->second) : std::nullopt;
}

HubPlan plan_hub(const Settings& settings, const Dialect& dialect, std::span<const Site> sites,
                 std::span<const LearnedHubQuery> learned, const JoinTrust& trusts_joins) {
  HubPlan plan;
  const auto add = [&](const QuerySettings& given, Millis history, bool is_ours) {
    HubQuery& query = plan.queries.emplace_back(given, parse_supported(given.expr, dialect));
    if (!query.expr.ok() || fix_anchors(**query.expr, {}) != nullptr) return;
    query.split = split_query(*query.expr, {sites, given.options, dialect, trusts_joins(**query.expr)});
    query.streams = streams_for(query.split, given, history, dialect);
    if (!is_ours) return;
    for (const HubStream& stream : query.streams) add_stream(stream, plan);
  };
  for (std::size_t number = 0; number < settings.queries.size(); ++number) {
    add(settings.queries[number], settings.storage.planned_history(),
        number % settings.hub->shards == settings.hub->shard);
    if (plan.queries.back().expr.ok()) index_query(number, dialect, plan);
  }
  for (const LearnedHubQuery& query : learned) add(query.settings, query.history, true);
  for (const auto& [id, stream] : plan.streams)
    plan.id = derive_seed(plan.id ^ id,
                          std::bit_cast<std::uint64_t>(stream.plan.max_epsilon) + stream.plan.history);
  plan.id |= 1;
  return plan;
}

HubPlan plan_hub(const Settings& settings, const Dialect& dialect) {
  const Site sites[] = {{{{"__site__", "1"}}}, {{{"__site__", "2"}}}};
  return plan_hub(settings, dialect, sites, {}, [](const Expr&) { return false; });
}

}  // namespace sketchcar
