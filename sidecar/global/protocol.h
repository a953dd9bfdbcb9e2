#pragma once

#include <random>
#include <string_view>

#include "promql/model/time.h"

// What both ends of a link must agree on, beside wire.proto.

namespace sketchcar {

constexpr std::string_view kFramesPath = "/sketchcar/v1/frames";
constexpr const char* kOrdersType = "application/vnd.sketchcar.orders";
constexpr const char* kReleasedReplyType = "application/x-protobuf";

/// A hub writes this often to a stream of orders, so that nothing on the way takes it for idle.
constexpr Millis kKeepAlive = 10 * kSecond;
/// An edge gives a sign of life this often while it works on a call, and is given up after the next.
constexpr Millis kWorkingBeat = 500;
constexpr Millis kLongestSilence = 5 * kSecond;

/// So many of its targets tell whether an edge is another's replica.
constexpr std::size_t kSampledTargets = 64;

/// Tells one process, or one message, from any other. Never 0.
inline std::int64_t draw_id() {
  std::random_device source;
  return std::uniform_int_distribution<std::int64_t>(1, std::int64_t{1} << 34)(source);
}

}  // namespace sketchcar
