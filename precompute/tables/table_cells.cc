#include "precompute/tables/table_cells.h"

#include "precompute/tables/sketch_cells.h"

namespace sketchcar {

std::unique_ptr<TableCells> make_cells(const TablePlan& plan) {
  switch (plan.sketch.family) {
    case Family::kExact:
    case Family::kTheta:
    case Family::kHydra: break;
    case Family::kDDSketch: return make_quantile_cells(plan);
    case Family::kKll: return make_rank_cells(plan);
    case Family::kHll: return make_distinct_cells(plan);
    case Family::kCountMin:
    case Family::kCountSketch:
      return plan.sketch.heavy_keys > 0 ? make_heavy_cells(plan) : make_frequency_cells(plan);
  }
  return make_exact_cells(plan);
}

}  // namespace sketchcar
