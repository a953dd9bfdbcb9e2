#include "sidecar/hub/hub_queries.h"

#include "promql/eval/traits.h"
#include "promql/model/allowance.h"
#include "sidecar/hub/hub_source.h"

namespace sketchcar {
namespace {

void add_new(const std::set<std::string>& notes, std::vector<std::string>& list) {
  for (const std::string& note : notes) {
    if (std::ranges::count(list, note) == 0) list.push_back(note);
  }
}

}  // namespace

Result<Answer> HubQueries::evaluate_split(Query query, const QueryParameters& parameters,
                                          const QueryOptions& options, Trust& trust) const {
  const std::shared_ptr<const SiteMap> sites = fleet_.sites();
  const Split split =
      split_query(query.expr, {sites->known, options, query.dialect, trust.joins, trust.sums});
  query.expr = split.expr;
  Allowance allowance(query.max_points, query.is_overdue, query.budget);
  EdgeReads edges(downlink_, {query.dialect, parameters.lookback, settings_.site_timeout, query.is_overdue},
                  allowance);
  MissingSites missing;
  SiteReads reads(*sites, edges, missing);
  SiteGets gets(*sites, edges, missing);
  HubSource source(split, query, reads, gets);
  Result<Answer> answer = sketchcar::evaluate(query, source, nullptr);
  while (source.take_surprise() || missing.take_surprise()) {
    source.forget_rows();
    answer = sketchcar::evaluate(query, source, nullptr);
  }
  trust.joins &= !source.has_broken_join();
  // A site has left out a group whose histograms do not add up, and so must the whole.
  trust.sums &= std::ranges::none_of(edges.notes().warnings, [](const std::string& warning) {
    return warning.find("a mix of histograms") != std::string::npos ||
           warning.find("incompatible custom buckets") != std::string::npos;
  });
  RETURN_IF_ERROR(answer);
  add_new(edges.notes().warnings, answer->warnings);
  add_new(edges.notes().infos, answer->infos);
  answer->used_upstream = edges.notes().used_upstream;
  ASSIGN_OR_RETURN(const std::vector<std::string> gaps, missing.warnings(settings_.declines_partial));
  answer->warnings.insert(answer->warnings.end(), gaps.begin(), gaps.end());
  if (trust.sums && !parameters.must_be_exact && !parameters.lookback && !split.parts.empty())
    planning_.observe(parameters.text, query.grid, source.most_rows());
  return answer;
}

Result<Answer> HubQueries::evaluate(Query query, const QueryParameters& parameters) const {
  QueryOptions options = planning_.options_for(*parameters.expr);
  if (parameters.must_be_exact) options.target = {};
  query.target = options.target;
  if (ExprPtr fixed = fix_anchors(*query.expr, {query.grid.start, query.end.value_or(query.grid.end())}))
    query.expr = std::move(fixed);
  for (Trust trust{.joins = planning_.trusts_joins(*parameters.expr)};;) {
    const Trust tried = trust;
    Result<Answer> answer = evaluate_split(query, parameters, options, trust);
    if (trust == tried) return answer;
    if (trust.joins != tried.joins) planning_.distrust_joins(*parameters.expr);
  }
}

Result<LookUpResult> HubQueries::look_up(const LookUp& asked, const Dialect& dialect, const Caller& caller,
                                         std::vector<std::string>& warnings) const {
  const std::shared_ptr<const SiteMap> sites = fleet_.sites();
  const std::shared_ptr<Allowance> allowance = caller.new_allowance();
  EdgeReads edges(downlink_,
                  {dialect, std::nullopt, settings_.site_timeout, [&caller] { return caller.is_overdue(); }},
                  *allowance);
  MissingSites missing;
  ASSIGN_OR_RETURN(LookUpResult result, SiteGets(*sites, edges, missing).look_up(asked, warnings));
  ASSIGN_OR_RETURN(const std::vector<std::string> gaps, missing.warnings(settings_.declines_partial));
  warnings.insert(warnings.end(), gaps.begin(), gaps.end());
  return result;
}

}  // namespace sketchcar
