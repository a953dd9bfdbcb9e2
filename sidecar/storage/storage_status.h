#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "promql/model/time.h"

namespace sketchcar {

struct StorageStatus {
  bool is_loading = false;
  std::optional<Millis> saved_at;    ///< When this process last finished a checkpoint.
  std::uint64_t snapshot_bytes = 0;  ///< Of the blocks and tables then.
  std::uint64_t log_bytes = 0;
  std::uint64_t disk_bytes = 0;  ///< Of blocks, tables and the log.
  std::uint64_t disk_limit_bytes = 0;
  std::uint64_t failures = 0;  ///< To save, or to write or sync the log, and damaged blocks.
  std::string last_error;      ///< Cleared by the next checkpoint.
};

}  // namespace sketchcar
