#include "config/sections/sections.h"

namespace sketchcar {
namespace {

Result<std::size_t> as_memory_limit(std::string_view text) {
  ASSIGN_OR_RETURN(const std::size_t bytes, as_size(text));
  if (bytes < kMebibyte) return invalid_config("{} is under 1MiB; write a size such as 512MB or 1GiB", text);
  return bytes;
}

Result<double> as_load(std::string_view text) {
  ASSIGN_OR_RETURN(const double share, as_fraction(text));
  if (share == 0 || share > 1)
    return invalid_config("{} must be above 0 and at most 1; half is 0.5 or 50%", text);
  return share;
}

void read_storage(const Section& section, StorageSettings& storage) {
  section.read("path", storage.path, as_path);
  section.read("retention", storage.retention, as_positive_duration);
  section.read("sample_retention", storage.sample_retention, as_duration_or_auto);
  section.read("memory_limit", storage.memory_limit_bytes, as_memory_limit);
  section.read("disk_limit", storage.disk_limit_bytes, as_memory_limit);
  section.read("snapshot_interval", storage.snapshot_interval, as_positive_duration);
  section.read("max_log_size", storage.max_log_bytes, as_memory_limit);
  section.read("log_sync_interval", storage.log_sync_interval, as_positive_duration);
}

Result<std::string> as_replica_label(std::string_view text) {
  if (text.empty() || text == "__name__")
    return invalid_config("{:?} cannot tell replicas apart; name an external label, such as replica", text);
  return std::string(text);
}

void read_ingest(const Section& section, IngestSettings& ingest) {
  section.read("allowed_lateness", ingest.allowed_lateness, as_duration);
  section.read("tail_limit", ingest.tail_limit, as_duration);
  section.read("silence_limit", ingest.silence_limit, as_positive_duration);
  ingest.external_labels = section.text_map("external_labels");
  read_replica_labels(section, ingest.replica_labels);
}

void read_backfill(const Section& section, BackfillSettings& backfill) {
  section.read("samples_per_request", backfill.samples_per_request, as_count);
  section.read("max_load", backfill.max_load, as_load);
  section.read("count_check_interval", backfill.count_check_interval, as_positive_duration);
}

void read_profiling(const Section& section, ProfilingSettings& profiling) {
  section.read("max_concurrent_queries", profiling.max_concurrent_queries, as_count);
  section.read("max_samples", profiling.max_samples, as_count);
  section.read("timeout", profiling.timeout, as_positive_duration);
  section.read("max_wait", profiling.max_wait, as_positive_duration);
  section.read("interval", profiling.interval, as_positive_duration);
}

}  // namespace

void read_replica_labels(const Section& section, std::vector<std::string>& labels) {
  const std::vector<Section> items = section.list("replica_labels", "name");
  if (section.has("replica_labels")) labels.clear();
  for (const Section& item : items) {
    item.read("name", labels.emplace_back(), as_replica_label);
    item.require("name", "replica");
  }
}

void read_data_settings(const Section& root, Settings& settings) {
  read_storage(root.section("storage"), settings.storage);
  read_ingest(root.section("ingest"), settings.ingest);
  read_backfill(root.section("backfill"), settings.backfill);
  read_profiling(root.section("profiling"), settings.profiling);
}

}  // namespace sketchcar
