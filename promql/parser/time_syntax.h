#pragma once

#include <optional>

#include "promql/parser/ast.h"
#include "promql/parser/lexer.h"

namespace sketchcar {

struct Brackets {
  Millis range = 0;
  std::optional<Millis> step;  ///< Set for a subquery, to 0 where none is written.
};

/// `[5m]`, `[1h:]` or `[1h:5m]`. Requires a `[` next.
Result<Brackets> parse_brackets(Lexer& lexer);

/// `offset -5m`, `@ 1700000000` or `@ end()`, added to `shift`. Requires `offset` or `@` next.
/// Errors about the modified expression as a whole point at `expression_offset`.
Status parse_time_modifier(Lexer& lexer, std::size_t expression_offset, TimeShift& shift);

}  // namespace sketchcar
