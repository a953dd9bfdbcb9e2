#pragma once

#include <map>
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
  /// An empty reason ends the doubt.
  void doubt_all(std::string_view reason);

  Reasons reasons() const;
  /// Empty unless the metric is in doubt.
  std::string reason_for(const std::string& metric) const;
  /// Fails with kNotCovered if `query` reads one of them.
  Status check(const Expr& query) const;

 private:
  mutable std::mutex mutex_;
  Reasons reasons_;
  std::string reason_for_all_;
};

}  // namespace sketchcar
