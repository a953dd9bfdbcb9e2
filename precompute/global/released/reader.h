#pragma once

#include "precompute/global/released/messages.h"
#include "precompute/global/site.h"
#include "precompute/global/windows/cell.h"

namespace sketchcar {

/// Turns the frames of one released edge into updates. Threads: one at a time.
class ReleasedReader {
 public:
  /// Rows lose `replica_labels`.
  explicit ReleasedReader(std::vector<std::string> replica_labels)
      : replica_labels_(std::move(replica_labels)) {}

  /// Gives nothing new for a repeat, or for the start of a batch. Streams that are not `known` are passed
  /// over. Safe on any frame. After a failure, the edge must start an epoch after epoch().
  Result<std::vector<StreamUpdate>> read(const frames::Frame& frame, const ReleasedStreams& known);

  std::int64_t epoch() const { return epoch_; }
  /// Whether the last frame ended the first batch of its epoch.
  bool has_just_begun() const { return batches_ == 1 && payload_.empty(); }
  std::vector<std::uint64_t> stream_ids() const;  // Of this epoch.
  /// As its rows have shown it so far, with the replica labels.
  const Site& site() const { return site_; }
  /// How a hub holds a stream of this edge.
  PartPlan as_held(PartPlan stream) const;

 private:
  struct Slot {
    std::uint64_t id = 0;
    double epsilon = 0;
    std::vector<Labels> rows;
    std::map<Millis, std::map<std::size_t, Cell>> open_units;
  };

  Result<std::vector<StreamUpdate>> read_batch(std::string_view payload, const ReleasedStreams& known);
  Status read_rows(const frames::Section& section, Slot& slot);

  const std::vector<std::string> replica_labels_;
  std::int64_t epoch_ = 0;
  std::int64_t instance_ = 0;
  std::int64_t sequence_ = 0;  // 0 after a failure.
  std::size_t batches_ = 0;
  std::string payload_;
  std::vector<std::string> external_names_;
  Site site_;
  std::vector<Slot> slots_;
};

}  // namespace sketchcar
