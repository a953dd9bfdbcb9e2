#include "precompute/plan.h"

#include "promql/parser/printer.h"

namespace sketchcar {

std::string table_identity(const TablePlan& plan) {
  const SketchParams& sketch = plan.sketch;
  return fmt::format("{} every {} ms as {}({}, {}, {}, {}, {}, {}, {}, {})", to_promql(*plan.expr), plan.step,
                     name_of(sketch.family), sketch.alpha, sketch.k, sketch.precision, sketch.width,
                     sketch.depth, sketch.heavy_keys, sketch.delta, sketch.seed);
}

}  // namespace sketchcar
