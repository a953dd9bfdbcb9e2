#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sketchcar {

/// Reads what Go's ParseFloat does, "+Inf" and "NaN" included: `le` labels and the API's values.
std::optional<double> parse_float(std::string_view text);

/// The shortest digits that read back as `value`, never with an exponent: count_values' label.
std::string format_plain_float(double value);

}  // namespace sketchcar
