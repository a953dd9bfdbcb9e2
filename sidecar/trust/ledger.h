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

/// One comparison of a local answer with Prometheus's that came to a verdict.
struct AuditRecord {
  double error = 0;
  bool is_violation = false;
  Guarantee stated;
  std::optional<double> prometheus_seconds;  ///< Where Prometheus's answer was never served.
};

/// What is known of the queries of one shape.
struct LedgerEntry {
  std::string shape;
  std::string example;  ///< The latest text.
  bool is_planned = false;
  Millis last_used = 0;
  AnswerSource last_source = AnswerSource::kNone;
  std::array<Timing, 4> by_source;  ///< Indexed by AnswerSource.
  Timing prometheus;                ///< Its own time for the whole query, from forwards and audits.
  std::optional<Guarantee> stated;  ///< By the latest local or mixed answer.
  std::optional<Error> fallback;    ///< The latest reason for forwarding.
  std::uint64_t audits = 0;
  std::uint64_t violations = 0;
  double worst_error = 0;  ///< Relative, over all audits.
  AuditRecord last_audit;

  const Timing& of(AnswerSource source) const { return by_source[static_cast<std::size_t>(source)]; }
};

/// A record of queries by shape. When it is full, the quarter that was least used of late goes, and planned
/// shapes go last. Texts are cut to a few kilobytes. Safe on any thread.
class Ledger {
 public:
  using PlannedShapes = std::function<std::set<std::string>()>;

  explicit Ledger(PlannedShapes planned, std::size_t capacity = 1000)
      : planned_(std::move(planned)), capacity_(capacity) {}

  /// Ignores a query that could not be read.
  void record(const QueryEvent& query);
  void record(std::string_view shape, const AuditRecord& audit);

  /// The most used first.
  std::vector<LedgerEntry> entries() const;

 private:
  struct Slot {
    LedgerEntry entry;
    double uses = 0;  // As of `entry.last_used`; they fade with time.

    double uses_at(Millis time) const;
  };

  std::set<std::string> planned_keys() const;
  void make_room(Millis now);  // Requires `mutex_`.

  const PlannedShapes planned_;
  const std::size_t capacity_;
  mutable std::mutex mutex_;
  std::unordered_map<std::string, Slot> slots_;
};

/// The body of `/sketchcar/v1/queries`.
std::string to_json(const std::vector<LedgerEntry>& entries);

}  // namespace sketchcar
