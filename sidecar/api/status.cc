#include "sidecar/api/status.h"

#include "precompute/query_shape.h"
#include "promql/model/seconds.h"
#include "promql/parser/printer.h"
#include "sidecar/support/exposition.h"
#include "sidecar/support/json.h"
#include "sidecar/support/version.h"

namespace sketchcar {
namespace {

Json seconds(std::optional<Millis> time) { return time ? Json(to_seconds(*time)) : Json(); }

Json describe(TimeRange range) { return Json::array({seconds(range.first), seconds(range.last)}); }

Json describe(const TimeSet& times) {
  Json ranges = Json::array();
  for (const TimeRange& range : times.ranges()) ranges.push_back(describe(range));
  return ranges;
}

Json describe(const MetricStatus& metric) {
  return {{"name", metric.name},
          {"series", metric.series},
          {"bytes", metric.bytes},
          {"scrape_interval_seconds", metric.scrape_interval > 0 ? seconds(metric.scrape_interval) : Json()},
          {"span", metric.span.empty() ? Json() : describe(metric.span)},
          {"samples", describe(metric.samples)},
          {"panes", describe(metric.panes)},
          {"missing", describe(metric.missing)},
          {"why_forwarded", text_or_null(metric.excluded_for)}};
}

Json describe(const PlannedQuery& query) {
  return {{"expr", query.text},
          {"origin", query.origin},
          {"shape", query.expr ? Json(query_shape(*query.expr)) : Json()},
          {"why_forwarded", query.why_forwarded ? Json(query.why_forwarded->message) : Json()}};
}

Json describe(const TablePlan& table) {
  return {{"expr", to_promql(*table.expr)},
          {"step_seconds", seconds(table.step)},
          {"history_seconds", seconds(table.history)},
          {"family", name_of(table.sketch.family)}};
}

Json describe(const TrustSettings& trust) {
  return {{"mode", trust.is_shadow ? "shadow" : "serve"}, {"audit_share", trust.audit_share}};
}

Json describe(const BackfillProgress& progress) {
  return {{"running", progress.is_running},
          {"fraction_done", progress.fraction_done},
          {"seconds_left", seconds(progress.time_left)},
          {"samples", progress.samples},
          {"requests", progress.requests},
          {"failures", progress.failures},
          {"last_error", text_or_null(progress.last_error)}};
}

Json describe(const StorageStatus& storage) {
  return {{"loading", storage.is_loading},
          {"saved_at", seconds(storage.saved_at)},
          {"snapshot_bytes", storage.snapshot_bytes},
          {"disk_bytes", storage.disk_bytes},
          {"disk_limit_bytes", storage.disk_limit_bytes},
          {"log_bytes", storage.log_bytes},
          {"failures", storage.failures},
          {"last_error", text_or_null(storage.last_error)}};
}

Json describe(const IgnoredSender& sender) {
  return {{"selector", sender.mark.to_string()}, {"reason", sender.reason}};
}

Json describe(const EngineSetup& setup) {
  return {{"prometheus_version", setup.dialect.version.to_string()},
          {"lookback_seconds", seconds(setup.dialect.lookback)},
          {"evaluation_interval_seconds", seconds(setup.dialect.default_subquery_step)},
          {"external_labels", setup.external_labels}};
}

Json describe_memory(const StoreStatus& store, const RunningPlan* plan, std::size_t limit_bytes) {
  return {{"index", store.index_bytes},
          {"samples", store.head_bytes},
          {"tables", store.table_bytes},
          {"total", store.total_bytes()},
          {"predicted", plan != nullptr ? Json(plan->predicted_bytes()) : Json()},
          {"limit", limit_bytes}};
}

Json describe_upstream(const HttpClient& upstream, const Status& status) {
  return {{"url", upstream.url()}, {"error", status.ok() ? Json() : Json(status.error().message)}};
}

template <typename T>
Json describe_each(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(describe(item));
  return list;
}

}  // namespace

StoreStatus StatusApi::store_status() const {
  StoreStatus store = engine_.store().status();
  if (sites_ != nullptr) store.table_bytes += sites_->memory_bytes();
  return store;
}

StorageStatus StatusApi::storage_status() const {
  return sites_ != nullptr ? sites_->storage_status() : engine_.storage_status();
}

HttpResponse StatusApi::ready() const {
  if (const Status hub = sites_ != nullptr ? sites_->readiness() : Status(); !hub.ok())
    return text_response(503, "Sketchcar is not ready: " + hub.error().message);
  const Status upstream = upstream_ != nullptr ? engine_.upstream_status() : engine_.why_not_set_up();
  if (!is_outage(upstream) || engine_.setup()) return text_response(200, "Sketchcar is ready.");
  return text_response(503, "Sketchcar is not ready: " + upstream.error().message);
}

HttpResponse StatusApi::status() const {
  // Read first: a plan that is adopted after this must not lend its word to the store as it was before.
  const bool is_planning = planning_.is_pending();
  const std::shared_ptr<const EngineSetup> setup = engine_.setup();
  const StoreStatus store = store_status();
  const std::optional<BackfillProgress> backfill = engine_.backfill_progress();
  Json report = {
      {"version", kVersion},
      {"settled",
       setup != nullptr && !is_planning && store.is_settled && (role_ == nullptr || role_->is_settled())},
      {"time", seconds(clock_())},
      {"trust", describe(settings_.trust)},
      {"planning", is_planning},
      {"watermark", seconds(store.watermark)},
      {"stream_time", seconds(store.stream_time)},
      {"series", store.series},
      {"tables", store.tables},
      {"memory_bytes",
       describe_memory(store, planning_.running().get(), settings_.storage.memory_limit_bytes)},
      {"upstream", upstream_ != nullptr ? describe_upstream(*upstream_, engine_.upstream_status()) : Json()},
      {"semantics", setup ? describe(*setup) : Json()},
      {"backfill", backfill ? describe(*backfill) : Json()},
      {"transmit", Json()},
      {"storage", describe(storage_status())},
      {"ignored_senders", describe_each(engine_.senders().ignored())},
      {"metrics", describe_each(engine_.store().metric_statuses())},
      {"planned_tables", setup ? describe_each(setup->plan.tables) : Json::array()},
      {"queries", setup ? describe_each(setup->plan.queries) : Json::array()}};
  if (role_ != nullptr) role_->describe(report);
  return json_response(200, dump(report));
}

HttpResponse StatusApi::metrics() const {
  Readings readings{clock_(), store_status(), settings_.storage.memory_limit_bytes,
                    engine_.backfill_progress()};
  if (const auto plan = planning_.running()) readings.predicted_bytes = plan->predicted_bytes();
  readings.storage = storage_status();
  readings.metrics = engine_.store().metric_statuses();
  if (upstream_ != nullptr) readings.upstream_is_up = engine_.upstream_status().ok();
  return {
      200,
      {{"Content-Type", kExpositionType}},
      metrics_.render(readings) + engine_.senders().metrics() + (role_ != nullptr ? role_->metrics() : "")};
}

}  // namespace sketchcar
