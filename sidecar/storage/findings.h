#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "promql/model/time.h"

namespace sketchcar {

class DataFolder;

struct MetricDoubt {
  std::string reason;
  bool doubts_history = false;
  bool operator==(const MetricDoubt&) const = default;
};

struct QuarantineTerm {
  Millis pause = 0;
  Millis until = 0;
  bool is_cleared = false;
  bool operator==(const QuarantineTerm&) const = default;
};

/// The signs by which a change to upstream's past shows.
struct UpstreamPast {
  Millis seen_at = 0;  ///< To the minute; 0 for never.
  Millis started_at = 0;
  Millis oldest_time = 0;  ///< kEndOfTime while it has no sample.
  double blocks = 0;
  double compactions = 0;  ///< Like the next two, since it started.
  double overlapping_compactions = 0;
  double deletions = 0;
  bool operator==(const UpstreamPast&) const = default;
};

/// What has been found out about the stream and about answers. Each took time to find, during which answers
/// could be wrong, so a restart must not start afresh.
struct Findings {
  std::map<std::string, Millis> backdatings;         ///< By metric.
  std::map<std::string, MetricDoubt> doubts;         ///< By metric.
  std::map<std::string, QuarantineTerm> quarantine;  ///< By shape.
  bool has_second_writer = false;
  UpstreamPast past;

  bool operator==(const Findings&) const = default;
};

/// Keeps the findings in the data folder. Safe on any thread.
class FindingsFile {
 public:
  /// With no `folder` they last as long as this does. A file that cannot be read is set aside.
  explicit FindingsFile(const DataFolder* folder);

  Findings get() const;
  /// If `change` makes a difference, that is on disk when this returns, or a failure has been logged.
  void update(const std::function<void(Findings&)>& change);

 private:
  const DataFolder* const folder_;
  mutable std::mutex mutex_;  // Guards the rest.
  Findings findings_;
  bool is_saved_ = true;
};

}  // namespace sketchcar
