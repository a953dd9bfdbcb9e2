#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "optimizer/learning/learned_group.h"
#include "promql/model/result.h"

namespace sketchcar {

/// What the file `learned` holds. docs/formats.md gives its layout.
struct SavedGroups {
  Millis time = 0;
  std::vector<LearnedGroup> groups;
};

std::string encode_groups(const SavedGroups& saved);
/// Fails with kCorrupt.
Result<SavedGroups> decode_groups(std::string_view bytes);

}  // namespace sketchcar
