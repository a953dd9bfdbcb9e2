#pragma once

#include <map>
#include <set>

#include "precompute/global/frame.h"
#include "precompute/global/unit_builder.h"

namespace sketchcar {

/// The moment that one check works from, and what it may still spend.
struct Check {
  EdgeTimes times;
  Millis settled_until = 0;
  std::ptrdiff_t bytes_left = 0;  ///< For final units, of which there may be a long backlog.
  bool has_backlog = false;
};

/// An edge's side of one stream: what the hub has, and what it must be sent next.
///
/// Which final units are done is kept in a Table of the store that has no cells. So the store holds, and
/// backfills, the samples of all the others, and a late sample makes its unit due again.
class OutboundStream {
 public:
  OutboundStream(Catalog& catalog, StreamPlan plan, double epsilon)
      : catalog_(catalog),
        plan_(std::move(plan)),
        id_(plan_.id()),
        epsilon_(std::min(epsilon, plan_.max_epsilon)) {}

  const StreamPlan& plan() const { return plan_; }
  Batch::Slot slot() const { return {id_, epsilon_}; }

  /// Takes the section as received, so either acknowledge() or restart() must come before the next check.
  BatchSection check(UnitBuilder& builder, Check& check);
  void acknowledge();
  /// Starts an epoch, in which the hub knows no rows and no open units.
  void restart();
  /// Makes every unit due again that an earlier epoch sent and the hub does not hold. Returns whether any is.
  bool reconcile(const TimeSet& held);

 private:
  TimeRange extent_of(Millis time) const { return {time, time + plan_.length - 1}; }
  bool attach();
  void add_final_units(UnitBuilder& builder, Check& check, BatchSection& section);
  void add_final_run(UnitBuilder& builder, const Grid& run, Check& check, BatchSection& section);
  void add_open_units(UnitBuilder& builder, const Check& check, BatchSection& section);
  /// Returns the size of its cells.
  std::size_t add_block(Unit& unit, bool is_final, double epsilon, BatchSection& section);

  Catalog& catalog_;
  StreamPlan plan_;
  std::uint64_t id_;
  double epsilon_;
  std::shared_ptr<Table> table_;

  RowIndex rows_;
  std::map<Millis, std::vector<std::string>> open_;  // The hub's copy of each open unit, by row.
  std::optional<StreamProfile> reported_;
  Millis profiled_at_ = kStartOfTime;
  std::optional<TimeSet> inherited_;  // The final units that earlier epochs sent.
  TimeSet vouched_;                   // The final units that the hub may hold.
  TimeSet withdrawing_;               // Those of them that the batch under way takes back.
};

}  // namespace sketchcar
