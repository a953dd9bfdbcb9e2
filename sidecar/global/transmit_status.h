#pragma once

#include <cstdint>
#include <string>

namespace sketchcar {

/// How an edge's sending goes.
struct TransmitStatus {
  std::string url;
  std::uint64_t plan_id = 0;  ///< 0 until it follows a hub's plan.
  std::uint64_t frames = 0;   ///< Those acknowledged, like the bytes.
  std::uint64_t bytes = 0;
  std::uint64_t resyncs = 0;  ///< Those that a hub asked for.
  std::string error;          ///< Empty while frames get through.
  bool is_settled = false;
};

/// In Prometheus's text format.
std::string transmit_metrics(const TransmitStatus& status);

}  // namespace sketchcar
