#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "optimizer/accuracy/bound.h"

namespace sketchcar {

enum class ErrorMetric {
  kAbsolute,
  kRelative,
  kRank,
  kCardinality,     ///< As a share of the true count.
  kFrequency,       ///< As a share of the smallest total that is returned.
  kTopkMembership,  ///< Its bound is zero: the members are certified at query time, or recomputed.
};

constexpr std::string_view name_of(ErrorMetric metric) {
  constexpr std::array<std::string_view, 6> kNames = {"absolute",    "relative",  "rank",
                                                      "cardinality", "frequency", "topk_membership"};
  return kNames[static_cast<std::size_t>(metric)];
}

/// Whether a bound in `metric` is a share of the true value, as accuracy_sla is.
constexpr bool is_share_of_value(ErrorMetric metric) {
  return metric == ErrorMetric::kRelative || metric == ErrorMetric::kCardinality ||
         metric == ErrorMetric::kFrequency;
}

/// What is known, before any query runs, of one value: all of `bounds` hold, except with chance `delta`.
/// Bounds in different metrics stand side by side and are never converted. The default is exact.
struct ValueGuarantee {
  std::map<ErrorMetric, Bound> bounds;
  Bound delta;
  std::vector<std::string> provenance;  ///< The sketches and rules that it follows from, innermost first.

  bool is_exact() const { return bounds.empty(); }
};

/// Why a candidate may not be used, whatever it costs.
struct Rejection {
  enum class Reason {
    kUnsupportedComposition,
    kMissingInputGuarantee,
    kTargetNotSatisfied,
    kNoLegalAllocation,
  };
  Reason reason;
  std::string detail;
};

constexpr std::string_view name_of(Rejection::Reason reason) {
  constexpr std::array<std::string_view, 4> kNames = {"unsupported_composition", "missing_input_guarantee",
                                                      "target_not_satisfied", "no_legal_allocation"};
  return kNames[static_cast<std::size_t>(reason)];
}

template <typename T>
using OrRejection = std::variant<T, Rejection>;

}  // namespace sketchcar
