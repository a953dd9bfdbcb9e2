#pragma once

#include <string>

namespace sketchcar {

/// The usual `process_` metrics, and the memory that storage.memory_limit is about, in Prometheus's text
/// format.
std::string process_metrics();

}  // namespace sketchcar
