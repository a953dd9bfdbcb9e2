#pragma once

#include <map>

#include "precompute/global/frame.h"
#include "precompute/global/site_data.h"
#include "precompute/global/windows/cell.h"

namespace sketchcar {

/// Decides what an edge pushes, whatever the transport. It keeps no past of its own: a hub says which units
/// it lacks, and they are computed from the site's data when they are due. Threads: one at a time.
class Pusher {
 public:
  struct Options {
    double epsilon = 0;
    Millis buffer = kDay;
  };
  /// The moment that one check works from.
  struct Check {
    Millis now = 0;
    PastChanges changes;
    bool may_ask_upstream = false;  ///< For what the store does not hold.
  };

  explicit Pusher(Options options) : options_(options) {}

  bool empty() const { return streams_.empty(); }
  /// Pushes the units in `missing` as they come due, until the clock passes `expires_at`.
  void want(const PartPlan& plan, const TimeSet& missing, Millis expires_at);
  void note_held(const PartPlan& plan, const TimeSet& units);
  void clear() { streams_.clear(); }
  /// Whether the last check left anything that the next may send at once.
  bool has_backlog() const { return has_backlog_; }

  /// What it returns counts as delivered.
  Shipment check(const Check& check, SiteData& site);

 private:
  struct Stream {
    PartPlan plan;
    TimeSet due;
    Millis expires_at = 0;
    Millis watched_until = 0;  // Another hub than the one that has ended it may still rely on its changes.
    std::size_t stride = 16;   // How many points to compute at once.
    std::map<Millis, std::map<Labels, Cell>> copies;  // What the hub has of each open window.
  };

  void add_final_units(Stream& stream, Millis ready, const Check& check, SiteData& site, Shipment& out);
  Status add_points(Stream& stream, const Grid& units, std::optional<OpenState> open, SiteData& site,
                    Shipment& out);
  Status add_window(Stream& stream, Millis time, std::optional<OpenState> open, SiteData& site,
                    Shipment& out);
  void add_open_units(Stream& stream, Millis ready, const StreamProgress& progress, SiteData& site,
                      Shipment& out);

  const Options options_;
  std::map<std::uint64_t, Stream> streams_;
  std::ptrdiff_t room_ = 0;  // For the backlog, in this check.
  bool has_backlog_ = false;
};

}  // namespace sketchcar
