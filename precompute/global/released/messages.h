#pragma once

#include <map>

#include "precompute/global/frame.h"
#include "precompute/global/released/frames.pb.h"

// The frames of the first release. Its `hub-log` and NATS stream hold them, and they let edges and hubs be
// upgraded one at a time.

namespace sketchcar {

/// The `expr` of each reads the external labels, as its plan has it.
using ReleasedStreams = std::map<std::uint64_t, PartPlan>;

enum class ReleasedOutcome { kApplied, kSendAgain, kResync, kOtherPlan, kRefused };
enum class ReleasedRole { kEndsBatch, kMoreFollows, kCheckpoint };
constexpr std::int64_t kFinalBlock = 1;
constexpr std::int64_t kDeltaBlock = 2;

bool is_released_frame(std::string_view bytes);
std::string seal_frame(frames::Frame frame);
Result<frames::Frame> open_frame(std::string_view bytes);  // Safe on any bytes.

std::uint64_t released_id(const PartPlan& stream);

struct ReleasedPlan {
  PrometheusVersion version;
  std::vector<PartPlan> streams;

  std::string encode() const;
  static Result<ReleasedPlan> decode(std::string_view bytes);  // Safe on any bytes.
  static std::uint64_t id_of(std::string_view encoded);
};

}  // namespace sketchcar
