#pragma once

#include <string>
#include <vector>

#include "promql/parser/ast.h"
#include "promql/parser/lexer.h"

namespace sketchcar {

/// `{a="b", "c.d"=~"e", "metric.name"}`, appended to `matchers` in the order written. Requires a `{` next.
Status parse_matchers(Lexer& lexer, std::vector<Matcher>& matchers);

/// `by (...)` or `without (...)`, if either is next.
Result<std::optional<Grouping>> parse_grouping(Lexer& lexer);

/// `on (...)` or `ignoring (...)` and then `group_left` or `group_right`, as far as they are written.
Result<VectorMatching> parse_vector_matching(Lexer& lexer);

}  // namespace sketchcar
