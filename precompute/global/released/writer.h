#pragma once

#include "precompute/global/released/messages.h"
#include "precompute/global/site.h"
#include "precompute/global/windows/cell.h"

namespace sketchcar {

/// Writes one epoch of frames for a released hub. Threads: one at a time.
class ReleasedWriter {
 public:
  /// `head` names the edge, its instance, its epoch and its plan. That hub knows of no replicas, so `site`
  /// has all the external labels.
  ReleasedWriter(frames::Frame head, const ReleasedPlan& plan, const Site& site, double epsilon);

  struct Stream {
    std::uint64_t id;
    PartPlan local;  ///< What the site is to compute for it.
  };
  std::vector<Stream> streams() const;
  std::int64_t epoch() const { return head_.epoch(); }

  std::vector<std::string> write(const Shipment& shipment, const StreamProgress& progress);

 private:
  struct Slot {
    Stream stream;
    std::uint64_t local_id;
    double epsilon;
    RowIndex rows;
    std::map<Millis, std::map<std::size_t, Cell>> open_units;
  };

  static void add_block(const StreamUpdate& update, std::size_t step, Slot& slot, frames::Section& section);
  void add_section(const Shipment& shipment, std::size_t number, frames::Batch& batch);

  frames::Frame head_;
  Labels external_labels_;
  std::vector<Slot> slots_;
};

}  // namespace sketchcar
