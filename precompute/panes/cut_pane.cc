#include "precompute/panes/cut_pane.h"

#include <array>
#include <cmath>

#include "promql/functions/statistics.h"

namespace sketchcar {
namespace {

bool reads_only_last(const WindowFunction& function) {
  return function.reads_stale_markers || function.name == "last_over_time" ||
         function.name == "present_over_time";
}

bool reads_only_last_two(const WindowFunction& function) {
  return function.name == "irate" || function.name == "idelta";
}

std::optional<Estimate> between(double low, double high) {
  if (low == high) return Estimate{low, low, low};
  if (!std::isfinite(low) || !std::isfinite(high) || low > high) return std::nullopt;
  return Estimate{low + (high - low) / 2, low, high};
}

/// A sample that is not negative never lowers the change between the outer samples. Extrapolation then
/// scales that by at least 1, and by at most the window's length over the time between them.
std::optional<Estimate> bound_increase(const CutWindow& window, Millis length, double unit) {
  const WindowSummary& certain = window.certain;
  if (certain.count < 2 || !window.is_plain || !(certain.first.value >= 0) || !(increase_of(certain) >= 0)) {
    return std::nullopt;
  }
  const double stretch =
      static_cast<double>(length) / static_cast<double>(certain.last.time - certain.first.time);
  return between(increase_of(certain) / unit, increase_of(window.widest) * stretch / unit);
}

std::optional<Estimate> bound_mean(const CutWindow& window) {
  const double least = window.certain.sum.value();
  if (!window.is_plain || window.certain.specials != 0 || !(least >= 0)) return std::nullopt;
  return between(least / static_cast<double>(window.widest.count),
                 window.widest.sum.value() / static_cast<double>(window.certain.count));
}

}  // namespace

Share share_of(const WindowSummary& pane, SummaryParts parts, TimeRange span, TimeRange inside,
               const WindowFunction& function) {
  const bool ends_inside =
      pane.stale_time <= inside.last && (pane.count == 0 || pane.last.time <= inside.last);
  // Only the last stale marker of a pane is recorded.
  if (function.reads_stale_markers && !ends_inside) return Share::kUnknown;
  if (pane.count == 0) return inside.contains(pane.stale_time) ? Share::kAll : Share::kNone;
  if (pane.last.time < inside.first) return Share::kNone;

  const bool has_ends = (parts & kEndsPart) != 0;
  const bool is_alone = pane.count == 1 || (has_ends && pane.previous.time < inside.first);
  if (pane.last.time > inside.last) {
    return is_alone || (has_ends && pane.first.time > inside.last) ? Share::kNone : Share::kUnknown;
  }
  if (inside.first == span.first || (has_ends && pane.first.time >= inside.first)) return Share::kAll;
  if (is_alone || pane.last.time == inside.first || reads_only_last(function)) return Share::kLast;
  if (has_ends && (pane.previous.time == inside.first || reads_only_last_two(function)))
    return Share::kLastTwo;
  return Share::kUnknown;
}

WindowSummary summary_of(Share share, const WindowSummary& pane, SummaryParts parts) {
  if (share == Share::kNone) return {};
  if (share == Share::kAll) return pane;
  const std::array times{pane.previous.time, pane.last.time};
  const std::array values{pane.previous.value, pane.last.value};
  const std::size_t count = share == Share::kLast ? 1 : 2;
  WindowSummary summary = WindowSummary::of(SampleSpan{times, values}.slice(2 - count, count), parts);
  summary.stale_time = pane.stale_time;
  return summary;
}

std::optional<Estimate> bound_cut_window(const WindowFunction& function, const CutWindow& window,
                                         const Windows& windows, std::size_t step) {
  if (window.certain.count == 0) return std::nullopt;  // Even whether there is a value is unknown.
  const std::string_view name = function.name;
  if (name == "increase") return bound_increase(window, windows.length, 1);
  if (name == "rate")
    return bound_increase(window, windows.length, static_cast<double>(windows.length) / kSecond);
  if (name == "avg_over_time") return bound_mean(window);

  const bool grows = name == "count_over_time" || name == "present_over_time" || name == "max_over_time" ||
                     name == "resets" || name == "changes" || (name == "sum_over_time" && window.is_plain);
  if (!grows && name != "min_over_time") return std::nullopt;
  const std::optional<double> certain = function.from_summary(window.certain, windows, step);
  const std::optional<double> widest = function.from_summary(window.widest, windows, step);
  if (!certain || !widest) return std::nullopt;
  return grows ? between(*certain, *widest) : between(*widest, *certain);
}

std::optional<Estimate> bound_cut_quantile(const DDSketch& certain, std::uint64_t unknown, double phi) {
  if (certain.count() == 0) return std::nullopt;
  if (const auto fixed = quantile_out_of_range(phi)) return Estimate{*fixed, *fixed, *fixed};
  // Each further value moves the wanted rank up by phi, and the known values up by 0 or 1.
  const auto last = static_cast<double>(certain.count() - 1);
  const double lowest = std::floor(phi * last - (1 - phi) * static_cast<double>(unknown));
  const double highest = std::floor(phi * (last + static_cast<double>(unknown))) + 1;
  if (lowest < 0 || highest > last) return std::nullopt;
  const double low = certain.at_rank(static_cast<std::uint64_t>(lowest)).low;
  const double high = certain.at_rank(static_cast<std::uint64_t>(highest)).high;
  return std::isfinite(low) ? between(low, high) : std::nullopt;
}

}  // namespace sketchcar
