#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "precompute/store.h"
#include "sidecar/backfill/backfiller.h"
#include "sidecar/storage/storage_status.h"

namespace sketchcar {

/// Who gave a query its answer. With kNone, nobody could.
enum class AnswerSource { kLocal, kMixed, kUpstream, kNone };
std::string_view name_of(AnswerSource source);
std::string_view name_of(ErrorCode code);  // In snake case: "not_covered".

/// What is read at the moment of a scrape, rather than counted.
struct Readings {
  Millis now = 0;
  StoreStatus store;
  std::size_t memory_limit_bytes = 0;
  std::optional<BackfillProgress> backfill;
  std::optional<bool> upstream_is_up;
  StorageStatus storage;
  std::optional<std::size_t> predicted_bytes;
  std::vector<MetricStatus> metrics;
};

/// Sketchcar's own metrics. Safe on any thread.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void count_samples(const WriteOutcome& outcome);
  void count_write(int http_status);
  void count_query(AnswerSource source, double seconds);
  void count_fallback(ErrorCode reason);
  void count_check(bool is_equal);
  /// The start counts as one.
  void note_reload(Millis now, std::size_t skipped_files);
  void note_failed_reload();

  /// By HTTP status.
  std::map<int, std::uint64_t> write_counts() const;
  /// In Prometheus's text format.
  std::string render(const Readings& readings) const;

 private:
  struct Counters;
  std::unique_ptr<Counters> counters_;
};

}  // namespace sketchcar
