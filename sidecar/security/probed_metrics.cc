#include "sidecar/security/probed_metrics.h"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>

#include "promql/eval/evaluator.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMaxWhole = 8;
constexpr std::size_t kMaxSeriesOfWhole = 255;
constexpr std::size_t kMaxSampled = 3;
constexpr std::size_t kSeriesInSample = 16;

Selector selector_of(const Labels& series) {
  Selector selector;
  for (const auto& [name, value] : series.all())
    selector.matchers.push_back(Matcher::equal(std::string(name), std::string(value)));
  return selector;
}

}  // namespace

bool is_counted_whole(const MetricStatus& metric) { return metric.series <= kMaxSeriesOfWhole; }

std::vector<MetricStatus> choose_probed_metrics(std::vector<MetricStatus> held,
                                                const std::set<std::string>& wanted) {
  std::erase_if(
      held, [](const MetricStatus& metric) { return metric.series == 0 || !metric.excluded_for.empty(); });
  Millis newest = kStartOfTime;
  for (const MetricStatus& metric : held) newest = std::max(newest, metric.span.last);
  // A larger metric spans more teams, but to take a sample the whole of it is read.
  std::ranges::sort(held, {}, [&](const MetricStatus& metric) {
    const auto size = static_cast<int>(std::bit_width(metric.series));
    return std::tuple(!wanted.contains(metric.name), metric.span.last < newest - kHour,
                      is_counted_whole(metric) ? -size : size, std::string_view(metric.name));
  });
  std::vector<MetricStatus> chosen;
  std::size_t whole = 0;
  std::size_t sampled = 0;
  for (MetricStatus& metric : held) {
    if (is_counted_whole(metric) ? ++whole <= kMaxWhole : ++sampled <= kMaxSampled)
      chosen.push_back(std::move(metric));
  }
  std::ranges::sort(chosen, {}, &MetricStatus::name);
  return chosen;
}

TimeRange ProbedMetricReader::covered_part(const MetricStatus& metric) const {
  TimeRange longest;
  for (const TimeRange& range : metric.samples.ranges()) {
    if (const TimeRange part = range.clipped(window_); part.length() > longest.length()) longest = part;
  }
  return longest;
}

bool ProbedMetricReader::can_read(const MetricStatus& metric) const {
  return metric.excluded_for.empty() && !metric.has_histograms && covered_part(metric).length() > 1;
}

Result<Matrix> ProbedMetricReader::read(const Selector& selector, const MetricStatus& metric) const {
  if (!can_read(metric)) return Error{ErrorCode::kNotCovered, "the window is not covered"};
  const TimeRange part = covered_part(metric);
  const ExprPtr range = make_expr(RangeSelector{selector, part.last - part.first}, ValueType::kMatrix);
  return evaluate_exactly(make_expr(Call{"last_over_time", {range}}), {.start = part.last, .count = 1},
                          dialect_, *store_.source(dialect_));
}

ProbedMetric ProbedMetricReader::probed_part_of(const MetricStatus& metric) const {
  const Selector whole = selector_of({{kNameLabel, metric.name}});
  ProbedMetric probed{.metric = metric.name};
  // The smallest hashes are a fair sample, and mostly the same one from time to time.
  std::map<std::uint64_t, Labels> sample;
  const Result<Matrix> all = read(whole, metric);
  for (std::size_t row = 0; all.ok() && row < all->rows(); ++row) {
    sample.emplace(all->labels(row).hash(), all->labels(row));
    if (sample.size() > kSeriesInSample) sample.erase(std::prev(sample.end()));
  }
  for (const auto& [hash, series] : sample) {
    probed.selectors.push_back(selector_of(series));
    for (const Label label : series) probed.label_names.emplace(label.name);
  }
  if (is_counted_whole(metric)) probed.selectors = {whole};
  return probed;
}

std::optional<std::size_t> ProbedMetricReader::count(const ProbedMetric& probed,
                                                     const MetricStatus& metric) const {
  std::set<Labels> series;
  for (const Selector& selector : probed.selectors) {
    const Result<Matrix> found = read(selector, metric);
    if (!found.ok()) return std::nullopt;
    for (std::size_t row = 0; row < found->rows(); ++row) series.insert(found->labels(row));
  }
  return series.size();
}

}  // namespace sketchcar
