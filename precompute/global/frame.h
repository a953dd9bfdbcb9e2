#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "precompute/global/stream_plan.h"
#include "promql/model/time_set.h"

// The messages of frames.proto, which says what their fields mean. Each decode() is safe on any bytes.
// In a set of units, the one at time t stands for [t, t + length), so that neighbours join up.

namespace sketchcar {
namespace frames {
class Profile;
}

struct Block {
  Millis time = 0;
  bool is_final = false;
  bool is_delta = false;
  std::string cells;
};

/// The origins, as in origins.h, that an edge named in one epoch, and the units that date from that epoch.
struct Roster {
  std::vector<std::uint64_t> origins;
  TimeSet units;
};

struct BatchSection {
  std::size_t slot = 0;
  std::size_t first_row = 0;
  std::vector<Labels> rows;
  TimeSet withdrawn;
  std::vector<Block> blocks;
  std::optional<StreamProfile> profile;
  std::vector<std::uint64_t> origins;
  std::vector<Roster> earlier;

  bool empty() const {
    return rows.empty() && withdrawn.empty() && blocks.empty() && !profile && origins.empty();
  }
};

/// How far an edge had come at a check.
struct EdgeTimes {
  Millis front = kStartOfTime;
  Millis highest = kStartOfTime;
  Millis until = kStartOfTime;
};

/// All that one check found. A hub applies it whole or not at all.
struct Batch {
  struct Slot {
    std::uint64_t stream = 0;
    double epsilon = 0;
  };

  EdgeTimes times;
  std::vector<std::string> external_labels;
  std::vector<Slot> slots;
  std::vector<BatchSection> sections;

  std::string encode() const;  // Compressed.
  static Result<Batch> decode(std::string_view bytes, std::size_t max_decoded_bytes);
};

/// Where a frame stands among those of its edge.
struct FramePosition {
  std::int64_t instance = 0;
  std::int64_t epoch = 0;
  std::int64_t sequence = 0;
};

struct Frame {
  enum class Role { kEndsBatch, kMoreFollows, kCheckpoint };

  std::string edge_id;
  FramePosition position;
  std::uint64_t plan_id = 0;
  Role role = Role::kEndsBatch;
  std::string payload;

  std::string encode() const;
  /// Fails with kUnsupported for a later version, and otherwise with kCorrupt.
  static Result<Frame> decode(std::string_view bytes);
};

/// A hub's answer to one frame.
struct FrameReply {
  enum class Outcome { kApplied, kSendAgain, kResync, kOtherPlan, kRefused };

  Outcome outcome = Outcome::kApplied;
  std::int64_t epoch = 0;
  std::int64_t sequence = 0;
  std::string message;
  std::int64_t least_epoch = 0;  ///< With kResync.
  std::string plan;              ///< With kOtherPlan.
  /// The final units of each stream, in reply to an epoch's first batch. The edge sends what is lacking.
  std::map<std::uint64_t, TimeSet> holdings;

  std::string encode() const;
  static Result<FrameReply> decode(std::string_view bytes);
};

void write_profile(const StreamProfile& profile, frames::Profile& out);
StreamProfile read_profile(const frames::Profile& in);

/// Adds one row's delta to Block::cells. Rows must ascend; `previous_row` starts at 0.
void append_cell(std::string& cells, std::size_t& previous_row, std::size_t row, std::string_view delta);
Status for_each_cell(std::string_view cells,
                     const std::function<Status(std::size_t, std::string_view)>& visit);

}  // namespace sketchcar
