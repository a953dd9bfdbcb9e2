#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "promql/model/time.h"

namespace sketchcar {

struct StorageStatus {
  bool is_loading = false;
  std::optional<Millis> saved_at;  ///< When this process last finished a snapshot.
  std::uint64_t snapshot_bytes = 0;
  std::uint64_t log_bytes = 0;
  std::uint64_t failures = 0;  ///< To save a snapshot, or to write or sync the log.
  std::string last_error;      ///< Cleared by the next snapshot.
};

}  // namespace sketchcar
