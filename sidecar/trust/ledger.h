#pragma once

#include <array>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "sidecar/trust/query_event.h"

namespace sketchcar {

struct Timing {
  std::uint64_t count = 0;
  double total_seconds = 0;

  void add(double seconds) {
    ++count;
    total_seconds += seconds;
  }
  double mean_seconds() const { return total_seconds / static_cast<double>(count); }  // NaN for none.
};

/// Indexed by AnswerSource. A query that failed counts under kNone, whoever failed it.
using SourceTimings = std::array<Timing, 4>;

/// Local and mixed answers to queries whose time at Prometheus has been measured.
struct Savings {
  std::uint64_t answers = 0;
  double own_seconds = 0;
  double prometheus_seconds = 0;  ///< What as many runs would have taken there.

  void add(const Savings& more);
  double speedup() const { return prometheus_seconds / own_seconds; }  // NaN for none.
};

/// One comparison of a local answer with Prometheus's that came to a verdict.
struct AuditRecord {
  std::string_view text;
  std::string_view shape;
  Grid grid;
  double error = 0;
  bool is_violation = false;
  Guarantee stated;
  std::optional<double> prometheus_seconds;  ///< Where Prometheus's answer was never served.
};

/// What is known of the queries of one shape, or of those with one text and about the same range.
struct LedgerEntry {
  std::string shape;
  std::string example;  ///< The latest text.
  bool is_planned = false;
  Millis last_used = 0;
  Millis last_range = 0;
  int last_status = 0;
  AnswerSource last_source = AnswerSource::kNone;
  std::optional<Error> last_reason;  ///< Why the latest answer was not local, if it was not.
  SourceTimings by_source;
  Timing prometheus;                ///< Its own time for the whole query, from forwards and audits.
  std::optional<Guarantee> stated;  ///< By the latest local or mixed answer.
  std::optional<Error> fallback;    ///< The latest reason for forwarding.
  std::uint64_t audits = 0;
  std::uint64_t violations = 0;
  double worst_error = 0;  ///< Relative, over all audits.
  double last_error = 0;   ///< In the latest audit, like the next.
  double last_stated_error = 0;

  Savings savings() const;
};

/// Of every query since the start, whether or not it still has an entry.
struct LedgerTotals {
  SourceTimings by_source;
  Savings savings;
  std::uint64_t audits = 0;
  std::uint64_t violations = 0;
};

/// A record of queries by shape and by text. When either list is full, the quarter of it that has mattered
/// least of late goes, and planned shapes go last. Safe on any thread.
class Ledger {
 public:
  using PlannedShapes = std::function<std::set<std::string>()>;
  /// A longer query is counted and has a shape, but is not among the texts.
  static constexpr std::size_t kLongestText = 128 << 10;

  explicit Ledger(PlannedShapes planned, std::size_t capacity = 1000)
      : planned_(std::move(planned)), capacity_(capacity) {}

  void record(const QueryEvent& query);
  void record(const AuditRecord& audit);
  /// Whether Prometheus has been timed on this query.
  bool is_timed(std::string_view text, const Grid& grid) const;

  /// The most used first. Their texts are cut to a few kilobytes.
  std::vector<LedgerEntry> shapes() const;
  /// Whole, and those that have taken most time first.
  std::vector<LedgerEntry> texts() const;
  LedgerTotals totals() const;

 private:
  struct Slot {
    LedgerEntry entry;
    double weight = 0;  // As of `entry.last_used`; it fades with time.

    double weight_at(Millis time) const;
    void add(const QueryEvent& query, double more_weight);
  };
  using Slots = std::unordered_map<std::string, Slot>;

  std::set<std::string> planned_keys() const;
  std::vector<LedgerEntry> list(const Slots& slots) const;
  /// Removes the least valuable quarter, and returns it.
  static std::vector<LedgerEntry> thin(Slots& slots, const std::set<std::string>& favoured, Millis now);
  // These two require `mutex_`.
  void record_shape(const QueryEvent& query);
  void record_text(const QueryEvent& query);

  const PlannedShapes planned_;
  const std::size_t capacity_;
  mutable std::mutex mutex_;  // Guards the rest.
  Slots shapes_;
  Slots texts_;
  std::size_t text_bytes_ = 0;
  LedgerTotals totals_;  // Its savings are those of the texts that have gone.
};

/// The body of `/sketchcar/v1/queries`.
std::string to_json(const Ledger& ledger);

}  // namespace sketchcar
