#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "promql/model/result.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// The metrics whose state is kept, so that it can go on being checked, but is not answered from.
/// Safe on any thread.
class DoubtedMetrics {
 public:
  using Reasons = std::map<std::string, std::string>;

  void replace(Reasons reasons);
  std::shared_ptr<const Reasons> reasons() const;
  /// Fails with kNotCovered if `query` reads one of them.
  Status check(const Expr& query) const;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Reasons> reasons_ = std::make_shared<const Reasons>();
};

}  // namespace sketchcar
