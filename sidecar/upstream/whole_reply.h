#pragma once

#include "precompute/look_up.h"
#include "promql/eval/evaluator.h"

// Replies of the API that are read as one tree, which takes many times their text.

namespace sketchcar {

/// Adds the names, values or series of a look-up's successful reply.
Status add_look_up_reply(std::string_view json, LookUpResult& result, std::vector<std::string>& warnings);

/// The series of a successful reply that is a matrix, with their native histograms if `pool` is given.
/// A reply does not say what schema one has, so this fails unless the bounds of its buckets show it.
Result<std::vector<SampledSeries>> read_matrix_reply(std::string_view json, HistogramPool* pool);

/// The `error` of a reply that is not successful. It is kExecution where that is its type.
Error error_in_reply(int status, std::string_view json);

}  // namespace sketchcar
