#pragma once

#include <atomic>

#include "sidecar/engine/engine.h"

namespace sketchcar {

/// Tells a request whether upstream is out of reach, so that none suffers from an outage that has just ended.
/// Safe on any thread.
class ReachCheck {
 public:
  /// Fails with kUnavailable if the latest poll of upstream met an outage, and it does not answer a query
  /// now.
  Status check(const Engine& engine, HttpClient& upstream) const;

 private:
  /// A refusal is quick, but requests that follow one another must not each wait for an upstream that hangs.
  mutable std::atomic<Caller::Steady::time_point> hangs_until_{};
};

}  // namespace sketchcar
