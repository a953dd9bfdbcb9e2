#pragma once

#include <map>
#include <string>
#include <vector>

#include "precompute/global/cell.h"
#include "precompute/global/frame.h"
#include "precompute/tables/packed_rows.h"

namespace sketchcar {

/// A hub's copy of one stream of one edge.
struct StreamCopy {
  explicit StreamCopy(Millis length) : cells(length) {}

  /// Takes `units` from every roster, and forgets those of earlier epochs that have none left.
  void unlist(const TimeSet& units);

  PackedRows cells;  ///< Each is a Cell::stored().
  TimeSet final_units;
  TimeSet open_units;
  double epsilon = 0;
  std::optional<StreamProfile> profile;
  std::vector<Roster> rosters = std::vector<Roster>(1);  ///< The last is this epoch's.
};

/// All that a hub holds of one edge.
class EdgeCopy {
 public:
  /// A batch that has been checked, with each cell as it will be.
  struct Staged {
    struct Change {
      std::uint64_t stream = 0;
      const Block* block = nullptr;
      std::vector<std::pair<Labels, std::string>> cells;
    };
    const Batch* batch = nullptr;
    bool starts_epoch = false;
    std::vector<Change> changes;
  };

  /// Changes nothing. Fails with kCorrupt unless `batch`, which must outlive the result, follows from what
  /// is held. Streams other than those in `kept` are passed over.
  Result<Staged> stage(const Batch& batch, bool starts_epoch, const StreamsById& kept) const;
  void commit(const Staged& staged, const StreamsById& kept);
  /// The batch that, starting an epoch, makes an empty copy equal to this one.
  Batch as_batch(const StreamsById& kept) const;
  /// Frees the streams that are not kept, and units that are too old at `now`.
  void retain(const StreamsById& kept, Millis now);

  const EdgeTimes& times() const { return times_; }
  const std::vector<std::string>& external_labels() const { return external_labels_; }
  const StreamCopy* find(std::uint64_t stream) const {
    const auto found = streams_.find(stream);
    return found == streams_.end() ? nullptr : &found->second;
  }
  std::size_t memory_bytes() const;

 private:
  struct Slot {
    Batch::Slot stream;
    std::vector<Labels> rows;
  };

  Status stage_section(const BatchSection& section, const Slot& slot, const StreamPlan& plan,
                       Staged& staged) const;
  void start_epoch(const Batch& batch, const StreamsById& kept);

  EdgeTimes times_;
  std::vector<std::string> external_labels_;
  std::vector<Slot> slots_;
  std::map<std::uint64_t, StreamCopy> streams_;
};

}  // namespace sketchcar
