#pragma once

#include "promql/model/allowance.h"
#include "promql/parser/ast.h"

namespace sketchcar {

class HistogramWorkspace;

// The operators between two instant vectors. Labels are matched once for each row; which of the rows that
// share a key takes part is settled step by step.

Result<Matrix> join_vectors(const Binary& binary, const Matrix& left, const Matrix& right,
                            const Dialect& dialect, Allowance& allowance, HistogramWorkspace* histograms);
Result<Matrix> apply_set_operator(const Binary& binary, Matrix left, Matrix right);

/// Whether even the matches that a comparison filters out must be unique.
inline bool counts_filtered_matches(const Binary& binary, const Dialect& dialect) {
  return is_comparison(binary.op) && !binary.returns_bool && dialect.since(3, 9);
}

/// What each match copies from the "one" side.
std::size_t included_bytes(const Binary& binary, const Labels& one);
Labels result_labels(const Binary& binary, bool drops_name, const Labels& many, const Labels& one);

}  // namespace sketchcar
