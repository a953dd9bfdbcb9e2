#pragma once

#include <string>
#include <vector>

#include "promql/model/guarantee.h"

namespace sketchcar {

/// One way to share a query's target among its approximate layers.
struct BudgetSplit {
  std::string name;
  std::vector<AccuracyTarget> shares;  ///< One for each layer, innermost first.
};

/// Proposes splits. None is trusted: each is checked once its sketches have been sized.
class BudgetAllocator {
 public:
  virtual ~BudgetAllocator() = default;
  virtual std::vector<BudgetSplit> propose(const AccuracyTarget& target, std::size_t layers) const = 0;
};

/// Proposes the whole target for each layer and, for several, equal shares that add up or compound to it.
class EvenBudgetAllocator final : public BudgetAllocator {
 public:
  std::vector<BudgetSplit> propose(const AccuracyTarget& target, std::size_t layers) const override;
};

}  // namespace sketchcar
