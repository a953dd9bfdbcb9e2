#pragma once

#include <string>
#include <vector>

#include "config/ingest_settings.h"

namespace sketchcar {

inline std::vector<std::string> replica_labels_of(const IngestSettings& /*settings*/) {
  return {"prometheus_replica", "__replica__", "replica"};
}

}  // namespace sketchcar
