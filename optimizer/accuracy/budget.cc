#include "optimizer/accuracy/budget.h"

#include <cmath>

namespace sketchcar {

std::vector<BudgetSplit> EvenBudgetAllocator::propose(const AccuracyTarget& target,
                                                      std::size_t layers) const {
  std::vector<BudgetSplit> splits{{"as declared", std::vector(layers, target)}};
  if (layers < 2 || target.is_exact()) return splits;
  const auto count = static_cast<double>(layers);
  const bool is_constrained = target.relative != AccuracyTarget::kUnconstrained;
  // Rank error is never composed with itself, so the one layer that has any may have it all.
  AccuracyTarget share{is_constrained ? target.relative / count : target.relative, target.rank,
                       target.delta / count};
  splits.push_back({"equal shares", std::vector(layers, share)});
  if (!is_constrained) return splits;
  share.relative = std::pow(1 + target.relative, 1 / count) - 1;
  splits.push_back({"compounding shares", std::vector(layers, share)});
  return splits;
}

}  // namespace sketchcar
