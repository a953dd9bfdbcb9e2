#pragma once

#include "promql/eval/evaluator.h"

namespace sketchcar {

/// Passes on what a query asks of `upstream`, and finds out why it has to. Serves one query, on one thread.
class ExplainedUpstream final : public Upstream {
 public:
  /// The references must outlive this.
  ExplainedUpstream(Upstream& upstream, Source& source, const Query& query)
      : upstream_(upstream), source_(source), query_(query) {}

  Result<Matrix> evaluate(const Expr& expr, const Grid& grid) override;
  /// What the source lacked for the first part that was asked for, if that was not just the present.
  const std::optional<Error>& gap() const { return gap_; }

 private:
  Upstream& upstream_;
  Source& source_;
  const Query& query_;
  std::optional<Error> gap_;
};

}  // namespace sketchcar
