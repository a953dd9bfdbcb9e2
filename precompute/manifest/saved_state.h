#pragma once

#include <google/protobuf/repeated_field.h>

#include "precompute/catalog/catalog.h"

namespace sketchcar {

struct SavedMetric {
  std::string name;
  TimeSet held;
  std::vector<Part> samples;
  std::shared_ptr<const PaneLayout> layout;
  std::vector<Part> panes;
  Asking asking;
  Millis evicted_until = kStartOfTime;
  TimeRange queue_starts;  ///< As in MetricArrivals.
  bool has_histograms = false;
};

struct SavedStream {
  StreamTracker::Position position;
  Millis resumed_at = kStartOfTime;
  Millis derived_until = kStartOfTime;
};

/// What a store held when it was last saved, in any format.
struct SavedState {
  SavedStream stream;
  std::int64_t log_segment = 0;
  std::vector<SavedMetric> metrics;
  std::vector<std::pair<Table*, TimeSet>> tables;  ///< Their cells have been loaded.
};

/// Requires a catalog that has had no write or repair, and Catalog::maintaining. With an upstream, the
/// stream's last stretch is left for backfill. With none, the stream goes on: the caller must write again all
/// that the log has from `log_segment` on, or else call Store::note_lost_requests().
void restore(Catalog& catalog, SavedState saved);

/// Saved files hold this text.
std::string dialect_text(const Dialect& dialect);

// These trust nothing that they are given, and fail with kCorrupt.
Result<TimeSet> decode_times(const google::protobuf::RepeatedField<std::int64_t>& bounds);
Result<Labels> decode_labels(const google::protobuf::RepeatedPtrField<std::string>& texts);
/// Null for no lengths.
Result<std::shared_ptr<const PaneLayout>> decode_layout(PanePlan plan);

/// For the header of any format.
template <typename Header>
Result<SavedStream> decode_stream(const Header& header) {
  for (const Millis time :
       {header.front(), header.highest(), header.horizon(), header.resumed_at(), header.derived_until()}) {
    if (time < 2 * kStartOfTime || time > kEndOfTime)
      return Error{ErrorCode::kCorrupt, "its header has an invalid time"};
  }
  return SavedStream{{static_cast<bool>(header.is_live()), static_cast<bool>(header.has_lost_requests()),
                      header.front(), header.highest(), header.horizon()},
                     header.resumed_at(),
                     header.derived_until()};
}

}  // namespace sketchcar
