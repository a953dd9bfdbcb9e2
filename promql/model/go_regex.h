#pragma once

#include <memory>
#include <string_view>

#include "promql/model/dialect.h"
#include "promql/model/result.h"

namespace re2 {
class RE2;
}

namespace sketchcar {

/// Compiles `pattern` with the syntax and the dot of Prometheus `version`; anchor it by matching fully.
/// Fails with kBadData, in Go's words, if it is invalid, and with kTooLarge past 8 MiB of automaton.
Result<std::shared_ptr<const re2::RE2>> compile_go_regex(std::string_view pattern, PrometheusVersion version);

/// The most memory, roughly, that compiling `pattern` and matching with it take, here or as a SimpleRegex.
std::size_t regex_bytes(std::string_view pattern);

}  // namespace sketchcar
