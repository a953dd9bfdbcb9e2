#include "sidecar/cli/doctor_sizes.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "optimizer/explain/explanation.h"
#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

constexpr double kGibibyte = 1024.0 * kMebibyte;
/// What a server that takes writes has resident beside its head, mapped files aside.
constexpr double kBaseBytes = 20.0 * kMebibyte;
/// Of storage.memory_limit, the head has at least this.
constexpr double kHeadShare = 0.25;
/// Fetching stops at this share of storage.disk_limit.
constexpr double kFetchedShare = 0.7;

std::string size_text(double bytes) {
  return bytes < kGibibyte ? describe_bytes(bytes) : fmt::format("{:.1f} GiB", bytes / kGibibyte);
}

std::string span_text(Millis span) {
  if (span >= kDay) return fmt::format("{:.1f} days", static_cast<double>(span) / kDay);
  return format_duration(floor_to(span + kSecond / 2, span < kHour ? kSecond : kMinute));
}

std::string remedy_for(std::string_view key, double bytes) {
  return fmt::format("Set {} to {:.0f}GiB or more.", key, std::ceil(bytes / kGibibyte));
}

/// On the file system where `path` is, or would be made.
double free_bytes_at(const std::string& path) {
  std::error_code error;
  std::filesystem::path folder = std::filesystem::absolute(path, error);
  while (!std::filesystem::exists(folder, error) && folder.has_relative_path()) folder = folder.parent_path();
  const std::uintmax_t free = std::filesystem::space(folder, error).available;
  return error ? 0 : static_cast<double>(free);
}

std::string describe_disk(const Survey& survey, const Footprint& footprint, const StorageSettings& storage,
                          std::vector<Obstacle>& obstacles) {
  const std::optional<Millis> retention = storage.retention;
  const std::optional<Millis> sample_retention = storage.sample_retention;
  const Millis kept = std::min(retention.value_or(kEndOfTime), sample_retention.value_or(kEndOfTime));
  const Millis at_first = std::min(survey.history, kept);
  const Millis at_last = std::clamp(survey.retention.value_or(0), at_first, kept);
  std::string history = span_text(at_first);
  std::string disk = size_text(footprint.disk_bytes(at_first));
  if (span_text(at_last) != history) {
    history += ", growing to " + span_text(at_last);
    disk += ", growing to " + size_text(footprint.disk_bytes(at_last));
  }

  const std::optional<std::size_t> set_limit = storage.disk_limit_bytes;
  const double limit = set_limit ? static_cast<double>(*set_limit) : free_bytes_at(storage.path) / 4;
  if (const double needed = footprint.disk_bytes(at_last) / kFetchedShare; needed > limit) {
    obstacles.push_back(
        {"Not all of the history fits on disk, so queries on what is least asked for are forwarded",
         remedy_for("storage.disk_limit", needed)});
  }
  return fmt::format("  History  {}\n  Disk     {}; the limit is {}{}\n", history, disk, size_text(limit),
                     set_limit ? "" : fmt::format(", a quarter of what is free at {} here", storage.path));
}

std::string describe_head(const Footprint& footprint, const Settings& settings,
                          std::vector<Obstacle>& obstacles) {
  const double series = footprint.series + footprint.components;
  const double least = series * UnitCosts().head_series_bytes;
  const std::size_t limit_bytes = settings.storage.memory_limit_bytes;
  const auto limit = static_cast<double>(limit_bytes);
  if (least > kHeadShare * limit) {
    obstacles.push_back(
        {"Not all series fit in memory, so the metrics least asked for are paused and forwarded",
         remedy_for("storage.memory_limit", least / kHeadShare)});
  }
  if (const std::size_t most = settings.limits.max_series; series > static_cast<double>(most)) {
    obstacles.push_back(
        {"There are more series than limits.max_series, so some metrics are paused and forwarded",
         fmt::format("Set limits.max_series to {:.0f} or more.", series)});
  }
  // A head that outgrows its share is cut sooner.
  const double full = std::max(least, std::min(least + footprint.open_bytes, 2 * kHeadShare * limit));
  return fmt::format("  Memory   {} to {}, as samples gather between cuts; the limit is {}\n",
                     size_text(kBaseBytes + least), size_text(kBaseBytes + full), size_text(limit));
}

}  // namespace

std::string describe_sizes(const Survey& survey, const Settings& settings, std::vector<Obstacle>& obstacles) {
  const std::string metrics = fmt::format("Sketchcar would hold:\n  Metrics  {}\n", survey.held.size());
  if (!survey.footprint)
    return metrics + "Sizes are not known: that takes recent samples, remote read and /api/v1/status/tsdb.\n";
  const Footprint& footprint = *survey.footprint;
  const std::string disk = describe_disk(survey, footprint, settings.storage, obstacles);
  return fmt::format(
      "{}  Series   {:.0f} in the last hours\n{}{}"
      "Sizes are estimated from {} series. Queries, and the tables of slow panels, take more.\n",
      metrics, footprint.series, disk, describe_head(footprint, settings, obstacles),
      footprint.sampled_series);
}

}  // namespace sketchcar
