#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sketchcar::testing {

/// One parser and what lies behind it, as libFuzzer and the replay test both run it: from the project's root.
struct FuzzTarget {
  std::string_view name;
  bool takes_parts = false;  ///< Its input is a list of parts (see parts.h), and otherwise text.
  /// Returns whether the parser accepted the input. Throws if a property does not hold.
  bool (*run)(std::string_view input) = nullptr;
  std::vector<std::string> (*seeds)() = nullptr;
};

extern const FuzzTarget kPromqlTarget;
extern const FuzzTarget kWriteTarget;
extern const FuzzTarget kChunksTarget;
extern const FuzzTarget kFramesTarget;
extern const FuzzTarget kSnapshotTarget;
extern const FuzzTarget kBlocksTarget;
extern const FuzzTarget kLogTarget;
extern const FuzzTarget kDashboardsTarget;

inline constexpr const FuzzTarget* kFuzzTargets[] = {&kPromqlTarget, &kWriteTarget,     &kChunksTarget,
                                                     &kFramesTarget, &kSnapshotTarget,  &kBlocksTarget,
                                                     &kLogTarget,    &kDashboardsTarget};

}  // namespace sketchcar::testing
