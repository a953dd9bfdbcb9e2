#include "sidecar/metrics/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <array>
#include <vector>

#include "promql/model/seconds.h"
#include "sidecar/metrics/process.h"
#include "sidecar/support/version.h"

namespace sketchcar {
namespace {

using prometheus::Registry;

prometheus::Family<prometheus::Counter>& counters(Registry& registry, const std::string& name,
                                                  const std::string& help) {
  return prometheus::BuildCounter().Name("sketchcar_" + name).Help(help).Register(registry);
}

prometheus::Family<prometheus::Gauge>& gauges(Registry& registry, const std::string& name,
                                              const std::string& help) {
  return prometheus::BuildGauge().Name("sketchcar_" + name).Help(help).Register(registry);
}

template <typename Number>
void add_gauge(Registry& registry, const std::string& name, const std::string& help, Number value) {
  gauges(registry, name, help).Add({}).Set(static_cast<double>(value));
}

void add_store(Registry& registry, const Readings& readings) {
  const StoreStatus& store = readings.store;
  add_gauge(registry, "series", "Series held.", store.series);
  add_gauge(registry, "tables", "Tables held.", store.tables);
  add_gauge(registry, "memory_limit_bytes", "The most memory that state may take.",
            readings.memory_limit_bytes);
  auto& memory = gauges(registry, "memory_bytes", "Memory taken by each form of state.");
  for (const auto& [form, bytes] : {std::pair{"index", store.index_bytes},
                                    {"samples", store.head_bytes},
                                    {"tables", store.table_bytes}}) {
    memory.Add({{"form", form}}).Set(static_cast<double>(bytes));
  }
  if (readings.predicted_bytes) {
    add_gauge(registry, "memory_predicted_bytes",
              "The memory that the plan is expected to take once it is full.", *readings.predicted_bytes);
  }
  if (store.watermark) {
    add_gauge(registry, "watermark_timestamp_seconds", "How far the stream or backfill has come.",
              to_seconds(*store.watermark));
  }
  if (store.stream_time) {
    add_gauge(registry, "ingest_lag_seconds", "How far remote write is behind the clock.",
              to_seconds(readings.now - *store.stream_time));
  }
}

void add_unanswered(Registry& registry, const std::vector<MetricStatus>& metrics) {
  constexpr std::size_t kMostNamed = 100;
  auto& counts =
      gauges(registry, "unanswered_metrics", "Metrics whose queries are forwarded or declined, by cause.");
  auto& names = gauges(registry, "unanswered_metric_info", "Names up to 100 of those for each cause.");
  for (const std::string_view cause : kExclusionCauseNames) counts.Add({{"cause", std::string(cause)}});
  for (const MetricStatus& metric : metrics) {
    if (!metric.exclusion_cause) continue;
    const std::string cause(kExclusionCauseNames.at(static_cast<std::size_t>(*metric.exclusion_cause)));
    prometheus::Gauge& count = counts.Add({{"cause", cause}});
    count.Increment();
    if (count.Value() <= kMostNamed) names.Add({{"cause", cause}, {"metric", metric.name}}).Set(1);
  }
}

void add_storage(Registry& registry, const StorageStatus& storage) {
  add_gauge(registry, "disk_bytes", "Disk taken by blocks, saved tables and the log.", storage.disk_bytes);
  add_gauge(registry, "disk_limit_bytes", "The most disk that those may take.", storage.disk_limit_bytes);
  add_gauge(registry, "log_bytes", "Write-ahead log that a restart would replay.", storage.log_bytes);
  counters(registry, "storage_failures_total", "Failures to write blocks, the manifest or the log.")
      .Add({})
      .Increment(static_cast<double>(storage.failures));
  if (!storage.saved_at) return;
  add_gauge(registry, "snapshot_timestamp_seconds", "When the head and the tables were last saved.",
            to_seconds(*storage.saved_at));
  add_gauge(registry, "snapshot_bytes", "The size of the blocks and tables then.", storage.snapshot_bytes);
}

void add_backfill(Registry& registry, const BackfillProgress& progress, Millis missing_length) {
  const auto add_counter = [&](const std::string& name, const std::string& help, std::uint64_t count) {
    counters(registry, name, help).Add({}).Increment(static_cast<double>(count));
  };
  add_counter("backfill_samples_total", "Samples fetched from upstream.", progress.samples);
  add_counter("backfill_requests_total", "Remote reads sent.", progress.requests);
  add_counter("backfill_failures_total", "Remote reads that failed.", progress.failures);
  add_gauge(registry, "backfill_progress_ratio", "The share fetched of what was missing.",
            progress.fraction_done);
  add_gauge(registry, "backfill_missing_seconds", "Sample time yet to fetch, summed over metrics.",
            to_seconds(missing_length));
}

}  // namespace

std::string_view name_of(AnswerSource source) {
  constexpr std::array<std::string_view, 4> kNames = {"local", "mixed", "upstream", "none"};
  return kNames.at(static_cast<std::size_t>(source));
}

std::string_view name_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::kBadData: return "bad_data";
    case ErrorCode::kExecution: return "execution";
    case ErrorCode::kUnsupported: return "unsupported";
    case ErrorCode::kNotCovered: return "not_covered";
    case ErrorCode::kInexact: return "inexact";
    case ErrorCode::kTooLarge: return "too_large";
    case ErrorCode::kTimeout: return "timeout";
    case ErrorCode::kUnavailable: return "unavailable";
    case ErrorCode::kInvalidConfig: return "invalid_config";
    case ErrorCode::kCorrupt: return "corrupt";
  }
  return "unknown";
}

struct Metrics::Counters {
  const Millis started_at = system_now();
  Registry registry;
  prometheus::Counter& accepted = counters(registry, "samples_accepted_total", "Samples kept.").Add({});
  prometheus::Family<prometheus::Counter>& writes =
      counters(registry, "write_requests_total", "Remote write requests, by HTTP status.");
  prometheus::Family<prometheus::Counter>& fallbacks =
      counters(registry, "query_fallbacks_total", "Queries not answered here, by reason.");
  prometheus::Family<prometheus::Counter>& count_checks =
      counters(registry, "count_checks_total", "Comparisons of sample counts with upstream, by result.");
  prometheus::Gauge& is_reloaded =
      gauges(registry, "config_last_reload_successful",
             "Whether the settings and the files that they name were last taken.")
          .Add({});
  prometheus::Gauge& reloaded_at =
      gauges(registry, "config_last_reload_success_timestamp_seconds", "When they last were.").Add({});
  prometheus::Gauge& skipped_files =
      gauges(registry, "skipped_files", "Dashboards and rule files that cannot be read, or are not valid.")
          .Add({});
  std::vector<prometheus::Counter*> dropped;      // By DropReason.
  std::vector<prometheus::Counter*> queries;      // By AnswerSource.
  std::vector<prometheus::Histogram*> durations;  // By AnswerSource.
};

Metrics::Metrics() : counters_(std::make_unique<Counters>()) {
  Registry& registry = counters_->registry;
  counters_->is_reloaded.Set(1);
  gauges(registry, "build_info", "Always 1.").Add({{"version", std::string(kVersion)}}).Set(1);

  auto& dropped = counters(registry, "samples_dropped_total", "Samples not kept, by reason.");
  for (const std::string_view reason : kDropReasonNames) {
    counters_->dropped.push_back(&dropped.Add({{"reason", std::string(reason)}}));
  }

  auto& queries = counters(registry, "queries_total", "Queries, by who answered.");
  auto& durations = prometheus::BuildHistogram()
                        .Name("sketchcar_query_duration_seconds")
                        .Help("Time taken to answer a query, by who answered.")
                        .Register(registry);
  const prometheus::Histogram::BucketBoundaries bounds = {0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1,
                                                          0.25,    1,     2.5,    10,   60};
  for (const auto source :
       {AnswerSource::kLocal, AnswerSource::kMixed, AnswerSource::kUpstream, AnswerSource::kNone}) {
    const prometheus::Labels labels = {{"source", std::string(name_of(source))}};
    counters_->queries.push_back(&queries.Add(labels));
    counters_->durations.push_back(&durations.Add(labels, bounds));
  }

  // A series that first appears at 1 shows no increase.
  for (const char* result : {"equal", "different"}) counters_->count_checks.Add({{"result", result}});
  for (const char* status : {"204", "400", "401", "403", "413", "415", "503"})
    counters_->writes.Add({{"code", status}});
  for (const auto reason :
       {ErrorCode::kBadData, ErrorCode::kUnsupported, ErrorCode::kNotCovered, ErrorCode::kInexact}) {
    counters_->fallbacks.Add({{"reason", std::string(name_of(reason))}});
  }
}

Metrics::~Metrics() = default;

void Metrics::count_samples(const WriteOutcome& outcome) {
  counters_->accepted.Increment(static_cast<double>(outcome.accepted));
  for (std::size_t reason = 0; reason < outcome.dropped.size(); ++reason) {
    const std::uint64_t count = outcome.dropped[reason];
    if (count > 0) counters_->dropped[reason]->Increment(static_cast<double>(count));
  }
}

void Metrics::count_write(int http_status) {
  counters_->writes.Add({{"code", std::to_string(http_status)}}).Increment();
}

void Metrics::count_query(AnswerSource source, double seconds) {
  counters_->queries[static_cast<std::size_t>(source)]->Increment();
  counters_->durations[static_cast<std::size_t>(source)]->Observe(seconds);
}

void Metrics::count_fallback(ErrorCode reason) {
  counters_->fallbacks.Add({{"reason", std::string(name_of(reason))}}).Increment();
}

void Metrics::count_check(bool is_equal) {
  counters_->count_checks.Add({{"result", is_equal ? "equal" : "different"}}).Increment();
}

void Metrics::note_reload(Millis now, std::size_t skipped_files) {
  counters_->is_reloaded.Set(1);
  counters_->reloaded_at.Set(to_seconds(now));
  counters_->skipped_files.Set(static_cast<double>(skipped_files));
}

void Metrics::note_failed_reload() { counters_->is_reloaded.Set(0); }

std::map<int, std::uint64_t> Metrics::write_counts() const {
  std::map<int, std::uint64_t> counts;
  for (const prometheus::MetricFamily& family : counters_->writes.Collect()) {
    for (const prometheus::ClientMetric& series : family.metric)
      counts[std::stoi(series.label.at(0).value)] = static_cast<std::uint64_t>(series.counter.value);
  }
  return counts;
}

std::string Metrics::render(const Readings& readings) const {
  Registry now;
  add_store(now, readings);
  add_unanswered(now, readings.metrics);
  add_storage(now, readings.storage);
  if (readings.backfill) add_backfill(now, *readings.backfill, readings.store.missing_length);
  if (readings.upstream_is_up) {
    add_gauge(now, "upstream_up", "Whether upstream answered when last asked.", *readings.upstream_is_up);
  }
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(counters_->registry.Collect()) + serializer.Serialize(now.Collect()) +
         process_metrics(counters_->started_at);
}

}  // namespace sketchcar
