#include "optimizer/profiling/statistics.h"

#include <fmt/core.h>

#include <algorithm>

namespace sketchcar {
namespace {

constexpr double kDriftFactor = 2;

template <typename Number>
bool is_news(std::optional<Number> before, std::optional<Number> after) {
  return after && (!before || has_drifted(static_cast<double>(*before), static_cast<double>(*after)));
}

// A frequency sketch's error is a share of a norm, so the width that it needs follows norm / smallest.
// Zero stands for data that rules such a sketch out.
double spread(std::optional<double> norm, std::optional<double> smallest) {
  return norm && smallest && *smallest > 0 ? *norm / *smallest : 0;
}

bool needs_other_width(double before, double after) { return after > before || has_drifted(before, after); }

const char* what_moved(const MetricProfile& before, const MetricProfile& after) {
  if (is_news(before.series, after.series)) return "series count";
  if (is_news(before.scrape_interval, after.scrape_interval)) return "scrape interval";
  if (before.has_histograms != after.has_histograms) return "type";
  return nullptr;
}

const char* what_moved(const ResultProfile& before, const ResultProfile& after) {
  if (is_news(before.groups, after.groups)) return "number of groups";
  const auto is_non_negative = [](const ResultProfile& profile) {
    return profile.smallest.value_or(-1) >= 0;
  };
  if (is_non_negative(before) != is_non_negative(after) ||
      needs_other_width(spread(before.l1, before.smallest), spread(after.l1, after.smallest)) ||
      needs_other_width(spread(before.l2, before.smallest), spread(after.l2, after.smallest))) {
    return "spread of values";
  }
  return nullptr;
}

template <typename Profile>
std::optional<std::string> drift_in(const std::map<std::string, Profile>& planned,
                                    const std::map<std::string, Profile>& latest) {
  for (const auto& [subject, profile] : latest) {
    const auto before = planned.find(subject);
    if (const char* what = what_moved(before != planned.end() ? before->second : Profile(), profile)) {
      return fmt::format("the {} of {} has changed", what, subject);
    }
  }
  return std::nullopt;
}

}  // namespace

bool has_drifted(double before, double after) {
  return before != after && std::max(before, after) >= kDriftFactor * std::min(before, after);
}

std::optional<std::string> find_drift(const Statistics& planned, const Statistics& latest) {
  if (planned.forwarding != latest.forwarding) return "what the stream carries has changed";
  if (is_news(planned.active_series, latest.active_series)) return "the number of active series has changed";
  if (auto drift = drift_in(planned.metrics, latest.metrics)) return drift;
  if (auto drift = drift_in(planned.values, latest.values)) return drift;
  return drift_in(planned.sizes, latest.sizes);
}

}  // namespace sketchcar
