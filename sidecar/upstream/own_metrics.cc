#include "sidecar/upstream/own_metrics.h"

#include <cmath>

#include "promql/model/number_text.h"
#include "promql/model/splitting.h"
#include "promql/parser/parser.h"

namespace sketchcar {
namespace {

/// A series is written there as a selector is in PromQL.
class SeriesLabels {
 public:
  explicit SeriesLabels(std::string_view series) : parsed_(parse_query(series, {})) {}

  std::string get(std::string_view name) const {
    const auto* vector = parsed_.ok() ? (*parsed_)->as<VectorSelector>() : nullptr;
    if (vector == nullptr) return "";
    for (const Matcher& matcher : vector->selector.matchers) {
      if (matcher.name() == name) return matcher.value();
    }
    return "";
  }

 private:
  Result<ExprPtr> parsed_;
};

Millis as_time(double value) {
  return std::abs(value) < static_cast<double>(kEndOfTime) ? std::llround(value) : kEndOfTime;
}

void read_queue_count(std::string_view what, std::string_view series, double value, OwnMetrics& metrics) {
  constexpr std::pair<std::string_view, double QueueCounts::*> kCounts[] = {
      {"_total", &QueueCounts::attempted},
      {"_pending", &QueueCounts::pending},
      {"_retried_total", &QueueCounts::retried},
      {"_failed_total", &QueueCounts::failed},
      {"_dropped_total", &QueueCounts::too_old}};
  for (const auto& [suffix, count] : kCounts) {
    if (what != suffix) continue;
    const SeriesLabels labels(series);
    if (count == &QueueCounts::too_old && labels.get("reason") != "too_old") return;
    QueueCounts& queue = metrics.queues[labels.get("remote_name") + ' ' + labels.get("url")];
    queue.url = labels.get("url");
    queue.*count += value;
  }
}

void read_line(std::string_view series, double value, OwnMetrics& metrics) {
  const std::string_view name = series.substr(0, series.find('{'));
  for (const std::string_view prefix :
       {"prometheus_remote_storage_samples", "prometheus_remote_storage_histograms"}) {
    if (name.starts_with(prefix)) read_queue_count(name.substr(prefix.size()), series, value, metrics);
  }
  if (name == "prometheus_http_requests_total" &&
      series.find("/admin/tsdb/delete_series") != std::string_view::npos) {
    if (SeriesLabels(series).get("code") == "204") metrics.past.deletions += value;
  } else if (name == "prometheus_config_last_reload_success_timestamp_seconds") {
    metrics.run = value;
  } else if (name == "prometheus_tsdb_blocks_loaded") {
    metrics.past.blocks = value;
  } else if (name == "prometheus_tsdb_compactions_total") {
    metrics.past.compactions = value;
  } else if (name == "prometheus_tsdb_head_out_of_order_samples_appended_total") {
    metrics.out_of_order_samples += value;
  } else if (name == "prometheus_tsdb_sample_ooo_delta_bucket") {
    if (const auto bound = parse_float(SeriesLabels(series).get("le")); bound && *bound >= 0)
      metrics.out_of_order_ages[*bound] = value;
  } else if (name == "prometheus_tsdb_lowest_timestamp") {
    metrics.past.oldest_time = std::max<Millis>(as_time(value), 0);
    metrics.shows_storage = true;
  } else if (name == "prometheus_tsdb_vertical_compactions_total") {
    metrics.past.overlapping_compactions = value;
  } else if (name == "prometheus_tsdb_head_truncations_total") {
    metrics.head_truncations = value;
  } else if (name == "process_start_time_seconds") {
    metrics.past.started_at = std::max<Millis>(as_time(std::floor(value) * kSecond), 0);
  } else if (name == "prometheus_tsdb_head_max_time") {
    metrics.newest_time = as_time(value);
  } else if (name == "prometheus_tsdb_head_min_time") {
    metrics.head_min_time = as_time(value);
  } else if (name == "prometheus_tsdb_head_samples_appended_total") {
    if (SeriesLabels(series).get("type") == "histogram") metrics.histograms_appended = value;
  } else if (name == "prometheus_remote_storage_histograms_dropped_total") {
    if (SeriesLabels(series).get("reason") == "nhcb_in_rw1_not_supported")
      metrics.custom_histograms_dropped += value;
  } else if (name == "prometheus_tsdb_head_series") {
    metrics.head_series = value;
  } else if (name == "prometheus_tsdb_head_series_created_total") {
    metrics.series_created = value;
  }
}

}  // namespace

OwnMetrics parse_own_metrics(std::string_view text) {
  OwnMetrics metrics;
  while (!text.empty()) {
    const std::string_view line = take_until(text, '\n');
    const std::size_t blank = line.rfind(' ');
    if (!line.starts_with("pro") || blank == std::string_view::npos) continue;
    if (const auto value = parse_float(line.substr(blank + 1)); value && std::isfinite(*value))
      read_line(line.substr(0, blank), *value, metrics);
  }
  return metrics;
}

}  // namespace sketchcar
