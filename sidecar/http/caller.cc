#include "sidecar/http/caller.h"

#include <limits>

#include "promql/model/allowance.h"

namespace sketchcar {

Error Caller::why_overdue() const {
  return {ErrorCode::kTimeout, has_left() ? "query was canceled: the caller has hung up"
                                          : "query timed out while waiting for upstream"};
}

std::shared_ptr<Allowance> Caller::new_allowance() const {
  struct Owner {
    explicit Owner(std::shared_ptr<QueryBudget> kept)
        : budget(std::move(kept)),
          allowance(std::numeric_limits<std::size_t>::max(), nullptr, budget.get()) {}
    std::shared_ptr<QueryBudget> budget;
    Allowance allowance;
  };
  const auto owner = std::make_shared<Owner>(memory);
  return {owner, &owner->allowance};
}

}  // namespace sketchcar
