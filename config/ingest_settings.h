#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "promql/model/time.h"

namespace sketchcar {

struct IngestSettings {
  Millis allowed_lateness = kMinute;    ///< Panes and tables wait this long for stragglers.
  Millis tail_limit = 30 * kSecond;     ///< How far past the watermark an answer may still be local.
  Millis silence_limit = 90 * kSecond;  ///< A longer gap in the stream's sample time is a hole.
  /// Stripped from each series. Where unset, they are read from upstream.
  std::optional<std::map<std::string, std::string>> external_labels;
  /// External labels that tell the halves of a high-availability pair apart.
  std::vector<std::string> replica_labels = {"prometheus_replica", "__replica__", "replica"};
};

}  // namespace sketchcar
