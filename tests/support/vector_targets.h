#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace sketchcar {

/// Runs `check` with each of the instruction sets that this processor has.
template <typename Check>
void for_each_vector_target(Check check) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace sketchcar
