#pragma once

#include <string>

#include "promql/model/time.h"

namespace sketchcar {

/// The usual `process_` metrics, and the memory that storage.memory_limit is about, in Prometheus's text
/// format.
std::string process_metrics(Millis started_at);

}  // namespace sketchcar
