#pragma once

#include <span>

namespace sketchcar {

/// Sets each step of `out` to the quantile of the values that are present at it. `rows` holds them one row
/// after another, each as long as `out`. A step with no value gets absence.
void find_row_quantiles(std::span<const double> rows, std::span<const double> phis, std::span<double> out);

}  // namespace sketchcar
