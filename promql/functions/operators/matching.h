#pragma once

#include "promql/model/allowance.h"
#include "promql/parser/ast.h"

namespace sketchcar {

// The operators between two instant vectors. Labels are matched once for each row; which of the rows that
// share a key takes part is settled step by step.

Result<Matrix> join_vectors(const Binary& binary, const Matrix& left, const Matrix& right,
                            const Dialect& dialect, Allowance& allowance);
Result<Matrix> apply_set_operator(const Binary& binary, Matrix left, Matrix right);

/// What each match copies from the "one" side.
std::size_t included_bytes(const Binary& binary, const Labels& one);
Labels result_labels(const Binary& binary, bool drops_name, const Labels& many, const Labels& one);

}  // namespace sketchcar
