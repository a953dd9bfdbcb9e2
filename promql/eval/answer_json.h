#pragma once

#include <string>
#include <string_view>

#include "promql/eval/evaluator.h"

namespace sketchcar {

/// The body of a successful query response, byte for byte as Prometheus `version` writes it.
/// Versions differ only in which characters of a label they escape.
std::string to_json(const Answer& answer, PrometheusVersion version = {});

/// Roughly the memory that to_json() takes for `matrix`, judged by a few of its rows.
std::size_t json_bytes(const Matrix& matrix);

/// The body of a failed one. `error_type` is Prometheus's: "bad_data", "execution", "timeout" and so on.
std::string error_json(std::string_view error_type, std::string_view message);

}  // namespace sketchcar
