#pragma once

#include <functional>
#include <map>

#include "promql/model/time.h"
#include "sidecar/http/message.h"
#include "sidecar/storage/data_folder.h"

namespace sketchcar {

struct ReplaySink {
  /// Returns false to end the replay early.
  std::function<bool(const HttpRequest& request, Millis received_at)> take;
  /// Called at each point where acknowledged requests may be missing.
  std::function<void()> note_loss;
};

/// Where the log is to go on after a replay.
struct LogEnd {
  std::int64_t next_segment = 0;
  std::uint64_t bytes = 0;
  /// By number, the valid length of each segment that is whole but does not yet say that another follows.
  std::map<std::int64_t, std::uint64_t> unsealed;
};

/// Gives `sink` the requests of segment `first` and all later ones, in order. If `must_exist`, an empty log
/// has lost something. Damage is logged and reported to `sink`. Fails if the folder cannot be listed or
/// `sink` asks.
Result<LogEnd> replay_log(const DataFolder& folder, std::int64_t first, bool must_exist,
                          const ReplaySink& sink);

}  // namespace sketchcar
