#pragma once

#include <string_view>

#include "promql/parser/ast.h"

namespace sketchcar {

/// What one of Prometheus's functions takes and gives, whether or not Sketchcar evaluates it.
struct Signature {
  static constexpr PrometheusVersion kNever{4, 0};

  std::string_view name;
  /// A letter for each: `s`calar, instant `v`ector, `r`ange vector or `t`ext. A final `?` makes the last one
  /// optional, and a final `*` lets it repeat too.
  std::string_view parameters;
  PrometheusVersion since{2, 0};
  PrometheusVersion stable_since = since;  ///< Before this, it needs a feature flag.
  PrometheusVersion removed_in = kNever;

  std::size_t min_arguments() const;
  std::size_t max_arguments() const;
  ValueType argument_type(std::size_t index) const;  // Requires index < max_arguments().
  ValueType result_type() const;
};

/// Null where `version` has no such function, even behind a flag.
const Signature* find_signature(std::string_view name, PrometheusVersion version);

}  // namespace sketchcar
