#include "precompute/reading/label_search.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "precompute/reading/gaps.h"

namespace sketchcar {
namespace {

constexpr std::size_t kBytesPerEntry = 96;  // In a set, and in the answer.

/// What one selector needs, as of one moment.
struct Search {
  const Selector* selector;
  std::vector<MetricParts> metrics;
};

Result<std::vector<Search>> prepare(const Catalog& catalog, const LookUp& asked, LookUpResult& result) {
  const bool has_upstream = catalog.options.has_upstream;
  const Millis now = catalog.options.clock();
  const std::lock_guard lock(catalog.mutex);
  Millis until = has_upstream ? kEndOfTime : catalog.stream.answerable_until();
  for (const Selector& selector : asked.selectors) {
    catalog.for_each_matching(selector, [&](std::string_view, const Metric& metric) {
      if (has_upstream && !metric.held.empty()) until = std::min(until, catalog.usable_until(metric, now));
    });
  }
  const TimeRange needed = asked.range.clipped({kStartOfTime, until});
  if (has_upstream) result.complete_until = until;
  if (has_upstream && needed.empty())
    return Error{ErrorCode::kNotCovered, "the samples of its range may still be on their way"};

  std::optional<Error> gap;
  std::vector<Search> searches;
  for (const Selector& selector : asked.selectors) {
    Search& search = searches.emplace_back(&selector);
    catalog.for_each_matching(selector, [&](std::string_view name, const Metric& metric) {
      // With no upstream, whoever gives no start asks about all that there is.
      const bool is_open = !has_upstream && needed.first == kStartOfTime && !metric.held.empty();
      const TimeRange wanted{is_open ? metric.held.ranges().front().first : needed.first, needed.last};
      if (!gap && !metric.exclusion.is_answered) gap = metric.why_excluded(name);
      if (!gap && !metric.held.contains(wanted))
        gap =
            describe_gap(catalog, name, metric, TimeSet(wanted).without(metric.held).ranges().front(), until);
      if (std::vector<Part> parts = metric.parts_in(has_upstream ? needed : asked.range); !parts.empty())
        search.metrics.push_back({std::string(name), std::move(parts)});
    });
  }
  if (gap && has_upstream) return *gap;
  if (gap) result.gap = gap->message;
  return searches;
}

/// Looks at the samples of a series only for what would be news.
class PartSearch {
 public:
  PartSearch(std::string_view metric, const Part& part, const SeriesIndex& index, const Selector& selector,
             Allowance& allowance, LookUpResult& result)
      : metric_(metric),
        part_(part),
        index_(index),
        selector_(selector),
        allowance_(allowance),
        result_(result) {}

  void add_series(absl::flat_hash_set<SeriesId, SeriesId::Hash>& seen) {
    for (const std::uint32_t series : index_.select(selector_)) {
      if (seen.contains(index_.id(series)) || is_component(series) || !has_sample(series)) continue;
      seen.insert(index_.id(series));
      const Labels labels = index_.labels(metric_, series);
      if (!allowance_.keep(kBytesPerEntry + 2 * labels.memory_bytes()).ok()) return;
      result_.series.insert(labels);
    }
  }

  void add_names() {
    if (!result_.texts.contains(kNameLabel) && has_any()) add(kNameLabel);
    for (const std::string_view name : index_.names()) {
      bool is_known = name == kComponentLabel || result_.texts.contains(name);
      if (is_known) continue;
      index_.for_each_pair(name, [&](std::uint32_t pair) { is_known = is_known || has_any_with(pair); });
      if (is_known) add(name);
    }
  }

  void add_values(std::string_view name) {
    if (name == kComponentLabel) return;
    if (name == kNameLabel) {
      if (has_any()) add(metric_);
      return;
    }
    index_.for_each_pair(name, [&](std::uint32_t pair) {
      if (!is_any_chosen(pair)) return;
      const std::string_view value = index_.label(pair).value;
      if (!result_.texts.contains(value) && has_any_with(pair)) add(value);
    });
  }

 private:
  void add(std::string_view text) {
    if (allowance_.keep(kBytesPerEntry + 2 * text.size()).ok()) result_.texts.emplace(text);
  }

  // Its label sorts last. It has a sample only where its own series does, so it misleads no other search.
  bool is_component(std::uint32_t series) const {
    const SeriesIndex::Numbers pairs = index_.pairs_of(series);
    return !pairs.empty() && index_.label(pairs.back()).name == kComponentLabel;
  }

  bool has_sample(std::uint32_t series) const {
    return std::ranges::any_of(part_.visible.ranges(),
                               [&](TimeRange range) { return part_.layer->has_sample(series, range); });
  }

  bool is_chosen(std::uint32_t series) {
    if (is_chosen_.empty()) {
      is_chosen_.resize(index_.size());
      for (const std::uint32_t chosen : index_.select(selector_)) is_chosen_[chosen] = true;
    }
    return is_chosen_[series];
  }
  bool is_any_chosen(std::uint32_t pair) {
    return std::ranges::any_of(index_.series_with(pair),
                               [this](std::uint32_t series) { return is_chosen(series); });
  }
  bool has_any_with(std::uint32_t pair) {
    return std::ranges::any_of(index_.series_with(pair), [this](std::uint32_t series) {
      return is_chosen(series) && has_sample(series);
    });
  }
  bool has_any() const {
    return std::ranges::any_of(index_.select(selector_),
                               [this](std::uint32_t series) { return has_sample(series); });
  }

  const std::string_view metric_;
  const Part& part_;
  const SeriesIndex& index_;
  const Selector& selector_;
  Allowance& allowance_;
  LookUpResult& result_;
  std::vector<bool> is_chosen_;  // Empty until it is needed.
};

Status search_metric(const MetricParts& metric, const Selector& selector, const LookUp& asked,
                     Allowance& allowance, LookUpResult& result) {
  absl::flat_hash_set<SeriesId, SeriesId::Hash> seen;
  for (const Part& part : metric.parts) {
    if (asked.kind == LookUp::Kind::kLabelValues && asked.label == kNameLabel &&
        result.texts.contains(metric.name))
      break;
    part.layer->with_index([&](const SeriesIndex& index) {
      PartSearch search(metric.name, part, index, selector, allowance, result);
      switch (asked.kind) {
        case LookUp::Kind::kLabelNames: return search.add_names();
        case LookUp::Kind::kLabelValues: return search.add_values(asked.label);
        case LookUp::Kind::kSeries: return search.add_series(seen);
      }
    });
    if (part.layer->is_damaged())
      return make_error(ErrorCode::kNotCovered, "a block with samples of {} is damaged", metric.name);
  }
  return allowance.check();
}

}  // namespace

Result<LookUpResult> search_labels(const Catalog& catalog, const LookUp& asked, Allowance& allowance) {
  LookUpResult result;
  ASSIGN_OR_RETURN(const std::vector<Search> searches, prepare(catalog, asked, result));
  for (const Search& search : searches) {
    for (const MetricParts& metric : search.metrics)
      RETURN_IF_ERROR(search_metric(metric, *search.selector, asked, allowance, result));
  }
  return result;
}

}  // namespace sketchcar
