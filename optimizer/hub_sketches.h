#pragma once

#include <optional>

#include "config/settings.h"
#include "precompute/global/stream_plan.h"

// Sizes the sketches that edges send. Each function gives nothing where exact state must do instead.
// `relative` is the error that the value may have, of which the sketch takes half and the gate the rest.

namespace sketchcar {

struct GatedSketch {
  SketchParams params;
  double max_epsilon = 0;
};

std::optional<SketchParams> quantile_sketch(const QueryOptions& options, double relative, bool allows_rank);
/// Only where HyperLogLog is pinned.
std::optional<GatedSketch> distinct_sketch(const QueryOptions& options, double relative, std::size_t edges);
/// Only where Count-Min or Count-Sketch is pinned.
std::optional<GatedSketch> frequency_sketch(const QueryOptions& options, double relative,
                                            const StreamProfile& profile);

std::optional<StreamProfile> hinted_profile(const Hints& hints);
/// Whether a frequency sketch that was sized for `before` still suits `now`.
bool is_within_margin(const StreamProfile& now, const StreamProfile& before);

}  // namespace sketchcar
