// Which metrics there are, and which parts they have.

#include "precompute/catalog/catalog.h"

#include <algorithm>

namespace sketchcar {
namespace {

std::size_t bytes_of_metric(std::string_view name) { return 2 * sizeof(Metric) + name.size(); }

}  // namespace

Catalog::Catalog(StoreOptions store_options)
    : options(std::move(store_options)),
      blocks(options.folder),
      stream(options.ingest, options.has_upstream) {
  metrics.emplace(others->name, others);
}

std::shared_ptr<const PlanInForce> Catalog::current_plan() const {
  const std::lock_guard lock(mutex);
  return plan;
}

std::vector<std::shared_ptr<Metric>> Catalog::all_metrics() const {
  std::vector<std::shared_ptr<Metric>> all;
  const std::lock_guard lock(mutex);
  all.reserve(metrics.size());
  for (const auto& [name, metric] : metrics) all.push_back(metric);
  return all;
}

std::vector<MetricParts> Catalog::parts_for(const Selector& selector, TimeRange range) const {
  std::vector<MetricParts> found;
  const std::lock_guard lock(mutex);
  for_each_matching(selector, [&](std::string_view name, const Metric& metric) {
    if (std::vector<Part> parts = metric.parts_in(range); !parts.empty())
      found.push_back({std::string(name), std::move(parts)});
  });
  return found;
}

void Catalog::free_removed() {
  std::vector<Part> parts;
  const std::lock_guard lock(mutex);
  parts.swap(removed);
}

Metric* Catalog::find(std::string_view name) const {
  const auto found = metrics.find(name);
  return found == metrics.end() ? nullptr : found->second.get();
}

Metric* Catalog::find_or_add(std::string_view name, bool must_fit) {
  if (Metric* known = find(name)) return known;
  if (must_fit &&
      metric_bytes + bytes_of_metric(name) > std::max<std::size_t>(options.memory_limit_bytes / 8, 4 << 20))
    return nullptr;
  metric_bytes += bytes_of_metric(name);
  const auto metric = std::make_shared<Metric>(name);
  metrics.emplace(metric->name, metric);
  metric->held = others->held;
  metric->arrivals.queue_starts = others->arrivals.queue_starts;
  metric->oldest_wanted = others->oldest_wanted.load();
  judge(*metric);
  ++revision;
  ++stored_revision;
  return metric.get();
}

void Catalog::forget(const Metric& metric) {
  metric_bytes -= bytes_of_metric(metric.name);
  metrics.erase(metrics.find(metric.name));
}

void Catalog::for_each_matching(const Selector& selector,
                                absl::FunctionRef<void(std::string_view, Metric&)> visit) const {
  if (const std::optional<std::vector<std::string>> names = selector.metric_names()) {
    for (const std::string& name : *names) {
      Metric* const metric = find(name);
      visit(name, metric != nullptr ? *metric : *others);
    }
    return;
  }
  for (const auto& entry : metrics) {
    const auto admits = [&](const Matcher& matcher) {
      return matcher.name() != kNameLabel || matcher.matches(entry.first);
    };
    if (entry.first.empty() || std::ranges::all_of(selector.matchers, admits))
      visit(entry.first, *entry.second);
  }
}

void Catalog::note_asked(const Selector& selector, TimeRange range, Millis reach, Millis now) {
  // A selector that matches more says nothing of which of them matter.
  constexpr std::size_t kMostMetrics = 100;
  constexpr Millis kLongestReach = 35 * kDay;
  std::vector<Metric*> asked;
  for_each_matching(selector, [&](std::string_view, Metric& metric) { asked.push_back(&metric); });
  if (asked.size() > kMostMetrics) asked = {others.get()};
  if (reach > kLongestReach) reach = 0;
  for (Metric* metric : asked) {
    Asking& asking = metric->asking;
    const Interest before = asking.interest(now);
    if (before != Interest::kNow) asking.range = {};
    if (before == Interest::kNone) asking.reach = 0;
    if (before != Interest::kNow || reach > asking.reach) ++revision;
    asking.at = now;
    asking.range.extend_to(floor_to(std::max(range.first, kStartOfTime + kHour), kHour));
    asking.range.extend_to(range.last);
    asking.reach = std::max(asking.reach, reach);
  }
}

void Catalog::add_part(Metric& metric, std::vector<Part>& parts, Part part) {
  if (part.visible.empty()) return;
  if (&parts == &metric.samples)
    metric.stored_until = std::max(metric.stored_until.load(), part.layer->size.span.last);
  const auto first_of = [](const Part& one) { return one.span().first; };
  parts.insert(std::ranges::upper_bound(parts, first_of(part), {}, first_of), std::move(part));
  ++stored_revision;
}

void Catalog::hide(std::vector<Part>& parts, TimeRange range) {
  const auto overlaps = [range](const Part& part) { return part.visible.overlaps(range); };
  if (std::ranges::none_of(parts, overlaps)) return;
  for (Part& part : parts) {
    const auto before = static_cast<double>(part.visible.total_length());
    part.visible.remove(range);
    part.live_share *= static_cast<double>(part.visible.total_length()) / before;
    if (part.visible.empty()) removed.push_back(part);
  }
  std::erase_if(parts, [](const Part& part) { return part.visible.empty(); });
  std::ranges::sort(parts, {}, [](const Part& part) { return part.span().first; });
  ++stored_revision;
}

void Catalog::close_heads(std::span<Metric* const> closing) {
  bool has_closed = false;
  for (Metric* metric : closing) {
    if (!metric->head) continue;
    const std::shared_ptr<const Layer> head = std::exchange(metric->head, nullptr);
    removed.push_back({head});  // Keeps it alive for as long as keys point into it.
    if (metric->exclusion.is_kept) add_part(*metric, metric->samples, {head, TimeSet(head->size.span)});
    has_closed = true;
  }
  if (!has_closed) return;
  keys.remove_if([](const HeadSeries& series) { return series.head->metric->head == nullptr; });
  ++closings;
}

void Catalog::discard(std::span<Metric* const> discarded, TimeRange range) {
  if (range.empty()) return;
  std::vector<Metric*> closing;
  std::ranges::copy_if(discarded, std::back_inserter(closing), [range](const Metric* metric) {
    return metric->head && !metric->head->size.span.clipped(range).empty();
  });
  close_heads(closing);
  const std::uint64_t before = stored_revision;
  for (Metric* metric : discarded) {
    lose(*metric, range);
    hide(metric->samples, range);
  }
  if (stored_revision != before) ++discards;
}

void Catalog::note_trouble(std::string text) {
  constexpr std::size_t kMostKept = 100;
  if (troubles.size() < kMostKept) troubles.insert(std::move(text));
}

}  // namespace sketchcar
