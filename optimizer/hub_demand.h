#pragma once

#include <string_view>

#include "promql/parser/ast.h"

// What a query wants of each of its nodes, and which nodes edges can compute apart.

namespace sketchcar {

/// The terms on which one node is wanted.
struct HubDemand {
  Millis step = 0;
  Millis history = 0;
  double relative = 0;        ///< The error that the node's value may have.
  bool allows_rank = false;   ///< Whether a rank error would still be one in the answer.
  bool is_tabulated = false;  ///< Points above it serve the query's own grid.

  HubDemand with(double share, bool rank) const {
    return {step, history, share, rank && allows_rank, is_tabulated};
  }
};

/// What `expr`, which is no aggregation, wants of its operands.
HubDemand operand_demand(const Expr& expr, const HubDemand& demand);

/// How much of a relative error in a range function's result the gate may have, where it may have any.
double gate_share(std::string_view function, double relative);

bool has_selector(const Expr& expr);

/// Whether each series of the result comes from one series of one edge.
bool is_per_series(const Expr& expr);

}  // namespace sketchcar
