#pragma once

#include "promql/eval/evaluator.h"

namespace sketchcar {

enum class BandEdge { kLower, kUpper };

/// Replaces each value by one end of its interval, and restates the guarantee for the new values.
void move_to_edge(Answer& answer, BandEdge edge);

}  // namespace sketchcar
