#pragma once

#include <map>

#include "precompute/global/frame.h"
#include "precompute/tables/packed_rows.h"
#include "precompute/tables/table_view.h"

namespace sketchcar {

/// A hub's copy of one stream of one edge.
class StreamCopy {
 public:
  explicit StreamCopy(const PartPlan& plan);

  const PartPlan& plan() const { return plan_; }
  const std::string& key() const { return key_; }  // The table_key() of its expression.
  bool has_histograms() const { return has_histograms_; }
  const TimeSet& final_units() const { return final_units_; }
  /// Null for a unit that is final, or not held.
  const OpenState* open_unit(Millis time) const;
  /// From the first unit to the last.
  TimeRange span() const;
  std::size_t memory_bytes() const { return values_.memory_bytes() + cells_.memory_bytes(); }

  void apply(const StreamUpdate& update);
  void withdraw(const TimeSet& units);
  void drop_before(Millis time);
  /// The site may have changed without saying so. What is held stays, as a last resort.
  void doubt() { sure_units_ = {}; }
  /// Those that have come since.
  const TimeSet& sure_units() const { return sure_units_; }

  /// The times of its points, or those of the samples in its windows. What a dead edge had not yet seen will
  /// not come, so then an open unit reaches less far.
  TimeSet times(bool is_alive, bool takes_doubted) const;
  /// The rows that `view` selects, as they are. Requires a grid of its units.
  Piece read(const TableView& view, const Grid& grid) const;
  const PackedRows& cells() const { return cells_; }
  /// Gives updates that make an empty copy equal to this one.
  Status save(const std::function<Status(StreamUpdate)>& take) const;

 private:
  PartPlan plan_;
  std::string key_;
  bool has_histograms_ = false;
  PackedRows values_;
  PackedRows cells_;
  TimeSet final_units_;
  TimeSet sure_units_;
  std::map<Millis, OpenState> open_units_;
};

}  // namespace sketchcar
