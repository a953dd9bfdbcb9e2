#include "promql/parser/signatures.h"

#include <algorithm>
#include <limits>

namespace sketchcar {
namespace {

constexpr PrometheusVersion kNever = Signature::kNever;

constexpr Signature kSignatures[] = {
    {"abs", "v"},
    {"absent", "v"},
    {"absent_over_time", "r", {2, 16}},
    {"acos", "v", {2, 31}},
    {"acosh", "v", {2, 31}},
    {"asin", "v", {2, 31}},
    {"asinh", "v", {2, 31}},
    {"atan", "v", {2, 31}},
    {"atanh", "v", {2, 31}},
    {"avg_over_time", "r"},
    {"ceil", "v"},
    {"changes", "r"},
    {"clamp", "vss", {2, 26}},
    {"clamp_max", "vs"},
    {"clamp_min", "vs"},
    {"cos", "v", {2, 31}},
    {"cosh", "v", {2, 31}},
    {"count_over_time", "r"},
    {"day_of_month", "v?"},
    {"day_of_week", "v?"},
    {"day_of_year", "v?", {2, 36}},
    {"days_in_month", "v?"},
    {"deg", "v", {2, 31}},
    {"delta", "r"},
    {"deriv", "r"},
    {"double_exponential_smoothing", "rss", {3, 0}, kNever},
    {"exp", "v"},
    {"first_over_time", "r", {3, 7}, {3, 14}},
    {"floor", "v"},
    {"histogram_avg", "v", {2, 51}},
    {"histogram_count", "v", {2, 40}},
    {"histogram_fraction", "ssv", {2, 40}},
    {"histogram_quantile", "sv"},
    {"histogram_stddev", "v", {2, 48}},
    {"histogram_stdvar", "v", {2, 48}},
    {"histogram_sum", "v", {2, 40}},
    {"holt_winters", "rss", {2, 0}, {2, 0}, {3, 0}},
    {"hour", "v?"},
    {"idelta", "r"},
    {"increase", "r"},
    {"irate", "r"},
    {"label_join", "vttt*"},
    {"label_replace", "vtttt"},
    {"last_over_time", "r", {2, 26}},
    {"ln", "v"},
    {"log10", "v"},
    {"log2", "v"},
    {"mad_over_time", "r", {2, 49}, kNever},
    {"max_over_time", "r"},
    {"min_over_time", "r"},
    {"minute", "v?"},
    {"month", "v?"},
    {"pi", "", {2, 31}},
    {"predict_linear", "rs"},
    {"present_over_time", "r", {2, 29}},
    {"quantile_over_time", "sr"},
    {"rad", "v", {2, 31}},
    {"rate", "r"},
    {"resets", "r"},
    {"round", "vs?"},
    {"scalar", "v"},
    {"sgn", "v", {2, 26}},
    {"sin", "v", {2, 31}},
    {"sinh", "v", {2, 31}},
    {"sort", "v"},
    {"sort_by_label", "vt*", {2, 49}, kNever},
    {"sort_by_label_desc", "vt*", {2, 49}, kNever},
    {"sort_desc", "v"},
    {"sqrt", "v"},
    {"stddev_over_time", "r"},
    {"stdvar_over_time", "r"},
    {"sum_over_time", "r"},
    {"tan", "v", {2, 31}},
    {"tanh", "v", {2, 31}},
    {"time", ""},
    {"timestamp", "v"},
    {"ts_of_first_over_time", "r", {3, 7}, kNever},
    {"ts_of_last_over_time", "r", {3, 5}, kNever},
    {"ts_of_max_over_time", "r", {3, 5}, kNever},
    {"ts_of_min_over_time", "r", {3, 5}, kNever},
    {"vector", "s"},
    {"year", "v?"},
};
static_assert(std::ranges::is_sorted(kSignatures, {}, &Signature::name));

bool has_optional(std::string_view parameters) {
  return parameters.ends_with('?') || parameters.ends_with('*');
}

std::size_t letter_count(std::string_view parameters) {
  return parameters.size() - (has_optional(parameters) ? 1 : 0);
}

}  // namespace

std::size_t Signature::min_arguments() const {
  return letter_count(parameters) - (has_optional(parameters) ? 1 : 0);
}

std::size_t Signature::max_arguments() const {
  return parameters.ends_with('*') ? std::numeric_limits<std::size_t>::max() : letter_count(parameters);
}

ValueType Signature::argument_type(std::size_t index) const {
  switch (parameters[std::min(index, letter_count(parameters) - 1)]) {
    case 's': return ValueType::kScalar;
    case 'r': return ValueType::kMatrix;
    case 't': return ValueType::kString;
    default: return ValueType::kVector;
  }
}

ValueType Signature::result_type() const {
  return name == "pi" || name == "scalar" || name == "time" ? ValueType::kScalar : ValueType::kVector;
}

const Signature* find_signature(std::string_view name, PrometheusVersion version) {
  const Signature* const found = std::ranges::lower_bound(kSignatures, name, {}, &Signature::name);
  if (found == std::end(kSignatures) || found->name != name) return nullptr;
  return found->since <= version && version < found->removed_in ? found : nullptr;
}

}  // namespace sketchcar
