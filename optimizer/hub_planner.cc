#include "optimizer/hub_planner.h"

#include "optimizer/hub_sketches.h"
#include "optimizer/hub_streams.h"
#include "precompute/global/stream_match.h"
#include "precompute/leaves.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

/// Equal for streams that differ only in their parts and their tolerances, and so can become one.
std::string merging_key(StreamPlan stream) {
  const bool has_buckets = stream.sketch.family == Family::kDDSketch;
  stream.parts = 0;
  if (has_buckets) stream.sketch = {};
  return fmt::format("{:016x}{}", stream.id(), has_buckets && stream.kind == StreamKind::kPoints);
}

/// Makes `merged` suit the queries of `stream` too.
void merge(StreamPlan& merged, const StreamPlan& stream) {
  merged.parts |= stream.parts;
  merged.max_epsilon = std::min(merged.max_epsilon, stream.max_epsilon);
  merged.history = std::max(merged.history, stream.history);
  const bool is_fine_enough = merged.sketch.alpha > 0 && merged.sketch.alpha < stream.sketch.alpha;
  if (stream.sketch.family == Family::kDDSketch && !is_fine_enough) merged.sketch = stream.sketch;
}

Status check_leaves(const Expr& expr, Millis step, const Dialect& dialect) {
  for (const Leaf& leaf : leaves_of(expr, step, dialect)) {
    if (leaf.is_anchored)
      return Error{ErrorCode::kUnsupported, "edges cannot precompute what lies under an @"};
    if (!leaf.selector->metric_names()) {
      return make_error(ErrorCode::kUnsupported, "{} does not name its metrics", to_promql(*leaf.selector));
    }
  }
  return {};
}

class HubPlanner {
 public:
  HubPlanner(const Settings& settings, const Dialect& dialect, const HubProfiles& profiles,
             const HubPlanning* previous)
      : settings_(settings), dialect_(dialect), profiles_(profiles), previous_(previous) {}

  HubPlanning plan() && {
    std::vector<std::set<std::string>> query_keys;
    for (const QuerySettings& query : settings_.queries) {
      PlannedQuery& planned =
          result_.queries.emplace_back(PlannedQuery{query.expr, query.origin, nullptr, query.options.target});
      const Status status =
          add_query(query, planned, query_keys.emplace_back(), result_.choices.emplace_back());
      if (!status.ok()) planned.why_forwarded = status.error();
    }
    result_.plan.version = dialect_.version;
    for (const auto& [key, stream] : streams_) result_.plan.streams.push_back(stream);
    for (const std::set<std::string>& keys : query_keys) {
      std::set<std::uint64_t>& ids = result_.query_streams.emplace_back();
      for (const std::string& key : keys) ids.insert(streams_.at(key).id());
    }
    return std::move(result_);
  }

 private:
  Status add_query(const QuerySettings& query, PlannedQuery& planned, std::set<std::string>& keys,
                   HubChoice& choice) {
    ASSIGN_OR_RETURN(planned.expr, parse_query(planned.text, dialect_.version));
    RETURN_IF_ERROR(check_supported(*planned.expr, dialect_));
    RETURN_IF_ERROR(check_leaves(*planned.expr, query.options.step, dialect_));
    const QueryStreams wanted =
        streams_for(planned.expr, query.options, settings_, dialect_,
                    [&](std::uint64_t subject) { return profile_of(subject, query); });
    StreamsById own;
    for (const StreamPlan& stream : wanted.streams) own.emplace(stream.id(), stream);
    RETURN_IF_ERROR(check_answerable(own, planned.expr, query.options.step, planned.target, dialect_));
    choice = choice_of(query, wanted);
    for (const StreamPlan& stream : wanted.streams) {
      const std::string& key = *keys.insert(merging_key(stream)).first;
      merge(streams_.try_emplace(key, stream).first->second, stream);
    }
    return {};
  }

  HubChoice choice_of(const QuerySettings& query, const QueryStreams& wanted) const {
    HubChoice choice{.profile = query.hints};
    if (wanted.rejection)
      choice.rejected = {query.options.family.value_or(Family::kExact), *wanted.rejection};
    const auto sketched = std::ranges::find_if(
        wanted.streams, [](const StreamPlan& stream) { return stream.sketch.family != Family::kExact; });
    if (sketched == wanted.streams.end()) return choice;
    choice.params = sketched->sketch;
    if (const auto found = result_.sized_for.find(sketched->subject()); found != result_.sized_for.end()) {
      const StreamProfile& profile = found->second;
      if (profile.groups > 0) choice.profile.groups = profile.groups;
      choice.profile.l1 = profile.l1;
      choice.profile.smallest = profile.smallest;
    }
    return choice;
  }

  std::optional<StreamProfile> profile_of(std::uint64_t subject, const QuerySettings& query) {
    const auto found = profiles_.find(subject);
    std::optional<StreamProfile> profile =
        found != profiles_.end() ? std::optional(found->second) : hinted_profile(query.hints);
    if (previous_ != nullptr && previous_->sized_for.contains(subject)) {
      const StreamProfile& before = previous_->sized_for.at(subject);
      if (!profile || is_within_margin(*profile, before)) profile = before;
    }
    if (profile) result_.sized_for[subject] = *profile;
    return profile;
  }

  const Settings& settings_;
  const Dialect& dialect_;
  const HubProfiles& profiles_;
  const HubPlanning* previous_;
  std::map<std::string, StreamPlan> streams_;  // By merging_key().
  HubPlanning result_;
};

}  // namespace

std::set<std::uint64_t> HubPlanning::share(std::size_t index, std::size_t count) const {
  std::set<std::uint64_t> ids;
  for (std::size_t query = index; query < query_streams.size(); query += count) {
    ids.insert(query_streams[query].begin(), query_streams[query].end());
  }
  return ids;
}

HubPlanning plan_hub(const Settings& settings, const Dialect& dialect, const HubProfiles& profiles,
                     const HubPlanning* previous) {
  return HubPlanner(settings, dialect, profiles, previous).plan();
}

}  // namespace sketchcar
