#pragma once

#include "precompute/files/record_file.h"
#include "sidecar/storage/data_folder.h"

namespace sketchcar::log_format {

constexpr FileKind kSegment{"Sketchcar log", 1};
constexpr std::int64_t kFirstSegment = 1;

std::string segment_name(std::int64_t number);
/// In ascending order.
Result<std::vector<std::int64_t>> list_segments(const DataFolder& folder);

/// Changes when the machine restarts, which is when writes that were not synced can vanish. Empty if unknown.
std::string boot_id();

}  // namespace sketchcar::log_format
