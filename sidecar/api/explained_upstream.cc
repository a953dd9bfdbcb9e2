#include "sidecar/api/explained_upstream.h"

#include "promql/functions/window_function.h"
#include "promql/parser/printer.h"
#include "sidecar/present/reads.h"

namespace sketchcar {
namespace {

Error find_gap(const Expr& expr, TimeRange times, const Dialect& dialect, Source& source) {
  for (const auto& [selector, range] : reads_of(expr, times, dialect)) {
    const Windows all{
        .ends = {.start = range.last, .count = 1}, .length = range.last - range.first, .dialect = dialect};
    const SeriesRead read{selector, instant_value(), all};
    if (!source.readable(read).contains(all.ends.span())) return source.explain_gap(read);
  }
  return make_error(ErrorCode::kNotCovered, "{} cannot be computed from what is held", to_promql(expr));
}

}  // namespace

Result<Matrix> ExplainedUpstream::evaluate(const Expr& expr, const Grid& grid) {
  const Grid past = grid.within({kStartOfTime, query_.unsettled_from - 1});
  if (!gap_ && past.count > 0) gap_ = find_gap(expr, past.span(), query_.dialect, source_);
  return upstream_.evaluate(expr, grid);
}

}  // namespace sketchcar
