#include "sidecar/hub/site_gets.h"

#include "promql/model/time_text.h"
#include "promql/parser/printer.h"
#include "sidecar/global/protocol.h"
#include "sidecar/http/url.h"
#include "sidecar/hub/site_reads.h"
#include "sidecar/upstream/whole_reply.h"

namespace sketchcar {
namespace {

std::vector<Selector> selectors_at(const Site& site, const std::vector<Selector>& selectors) {
  std::vector<Selector> local;
  for (const Selector& selector : selectors) {
    if (site.may_match(selector)) std::ranges::move(site.localised(selector), std::back_inserter(local));
  }
  return local;
}

std::string look_up_target(std::string_view route, const std::vector<Selector>& selectors, TimeRange range) {
  Form form;
  for (const Selector& selector : selectors) form.add("match[]", to_promql(selector));
  if (range.first > kStartOfTime) form.add("start", format_seconds(range.first));
  if (range.last < kEndOfTime) form.add("end", format_seconds(range.last));
  return fmt::format("/api/v1/{}?{}", route, form.encode());
}

/// For the values of one of a site's own labels, the second asks whether any series lacks the label.
std::vector<std::string> look_up_targets(const LookUp& asked, const Site& site) {
  std::vector<Selector> selectors = selectors_at(site, asked.selectors);
  if (selectors.empty()) return {};
  if (asked.kind != LookUp::Kind::kLabelValues)
    return {
        look_up_target(asked.kind == LookUp::Kind::kSeries ? "series" : "labels", selectors, asked.range)};
  std::vector targets{
      look_up_target(fmt::format("label/{}/values", percent_encode(asked.label)), selectors, asked.range)};
  if (site.labels.get(asked.label).empty()) return targets;
  for (Selector& selector : selectors) selector.matchers.push_back(Matcher::equal(asked.label, ""));
  targets.push_back(look_up_target("label/__name__/values", selectors, asked.range));
  if (!site.own_values.contains(asked.label)) targets[0].clear();
  return targets;
}

bool has_pushed(const HubSite& site, TimeRange range) {
  return std::ranges::any_of(site.edges, [&](const std::shared_ptr<HubEdge>& edge) {
    const std::shared_lock lock(edge->copy_mutex);
    return !edge->copy.span().clipped(range).empty();
  });
}

}  // namespace

Result<std::vector<const HubSite*>> SiteGets::get_all(const TargetsFor& targets_for, TimeRange times,
                                                      const TakeBody& take) {
  std::vector<std::vector<std::string>> targets;
  for (const HubSite& site : sites_.sites) {
    for (const std::string& target :
         targets.emplace_back(site.site ? targets_for(*site.site) : std::vector<std::string>())) {
      for (const std::shared_ptr<HubEdge>& edge : site.edges) {
        if (!target.empty()) edges_.start_get(*edge, target);
      }
    }
  }
  std::vector<const HubSite*> absent;
  for (std::size_t number = 0; const HubSite& site : sites_.sites) {
    const std::vector<std::string>& own = targets[number++];
    if (!site.site) missing_.note_missing(site, times, 0, "it has not been heard from");
    for (std::size_t target = 0; target < own.size(); ++target) {
      if (own[target].empty()) continue;
      const Millis timeout = edges_.terms().timeout;
      std::optional<Error> failure;
      bool is_answered = false;
      for (HubEdge* edge : by_preference(site)) {
        const Result<std::string_view> body =
            edges_.get(*edge, own[target], is_answered ? std::min(timeout, kLongestSilence) : timeout);
        if (!body.ok() && body.error().code != ErrorCode::kUnavailable) return body.error();
        if (!body.ok() && !failure) failure = body.error();
        if (body.ok()) RETURN_IF_ERROR(take(site, *edge, target, *body));
        is_answered |= body.ok();
      }
      is_answered ? missing_.note_present() : missing_.note_missing(site, times, 0, failure->message);
      if (!is_answered) absent.push_back(&site);
    }
  }
  return absent;
}

Result<LookUpResult> SiteGets::look_up(const LookUp& asked, std::vector<std::string>& warnings) {
  LookUpResult all;
  std::set<std::string> remarks;
  const auto take = [&](const HubSite& site, const HubEdge& edge, std::size_t target,
                        std::string_view body) -> Status {
    const Labels& labels = site.site->labels;
    LookUpResult own;
    std::vector<std::string> said;
    RETURN_IF_ERROR(add_look_up_reply(body, own, said));
    for (const std::string& remark : said)
      remarks.insert(fmt::format("Sketchcar: at edge {:?}, {}", edge.id(), remark));
    if (target == 1 && !own.texts.empty()) own.texts = {std::string(labels.get(asked.label))};
    if (asked.kind == LookUp::Kind::kLabelNames && !own.texts.empty()) {
      for (const Label& label : labels) own.texts.emplace(label.name);
    }
    all.texts.merge(own.texts);
    for (const Labels& series : own.series) all.series.insert(with_site_labels(series, labels));
    return {};
  };
  ASSIGN_OR_RETURN(const auto absent, get_all([&](const Site& site) { return look_up_targets(asked, site); },
                                              asked.range, take));
  // So that a dashboard can still choose a site that is away, and see what it had pushed.
  for (const HubSite* site : absent) {
    const std::string_view value = site->site->labels.get(asked.label);
    if (value.empty() || !has_pushed(*site, asked.range)) continue;
    all.texts.emplace(value);
    missing_.note_present();
  }
  warnings.insert(warnings.end(), remarks.begin(), remarks.end());
  return all;
}

Status SiteGets::read_samples(const Selector& selector, TimeRange range, const Source::TakeSamples& take) {
  const auto targets_for = [&](const Site& site) {
    std::vector<std::string> targets;
    for (const Selector& local : selectors_at(site, {selector})) {
      const Form form{{"query", fmt::format("{}[{}ms]", to_promql(local), range.length())},
                      {"time", format_seconds(range.last)}};
      targets.push_back("/api/v1/query?" + form.encode());
    }
    return targets;
  };
  std::map<Labels, std::pair<const HubSite*, SampleBuffer>> all;
  RETURN_IF_ERROR(get_all(
      targets_for, {range.last, range.last},
      [&](const HubSite& site, const HubEdge&, std::size_t, std::string_view body) -> Status {
        ASSIGN_OR_RETURN(std::vector<SampledSeries> own, read_matrix_reply(body, nullptr));
        for (auto& [labels, samples] : own) {
          auto& [from, fullest] =
              all.try_emplace(with_site_labels(labels, site.site->labels), &site, SampleBuffer())
                  .first->second;
          if (from != &site)
            return make_error(ErrorCode::kUnsupported, "two sites have the series {}", labels.to_string());
          if (samples.size() > fullest.size()) fullest = std::move(samples);
        }
        return {};
      }));
  for (const auto& [labels, found] : all) RETURN_IF_ERROR(take(labels, found.second.span().within(range)));
  return {};
}

}  // namespace sketchcar
