#pragma once

#include "promql/model/dialect.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// Some nodes fail in Prometheus when two series end up with the same labels, even if they never overlap in
/// time. An answer that is joined from stretches would not show that. In rising order of caution:
enum class CollisionRisk {
  kNone,
  kRelabeling,    ///< label_replace or label_join. It is for the plan to keep no table of them.
  kDroppedNames,  ///< Series of several metrics lose their names.
};

/// The risk at this node itself, whatever that of its operands.
CollisionRisk collision_risk(const Expr& expr, const Dialect& dialect);

bool may_have_several_names(const Expr& expr, const Dialect& dialect);

}  // namespace sketchcar
