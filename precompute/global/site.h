#pragma once

#include <map>
#include <string>
#include <vector>

#include "promql/model/dialect.h"
#include "promql/model/matrix.h"
#include "promql/parser/ast.h"

// A hub sees each series with its site's external labels, but a series' own label comes first, as in
// Prometheus. The site stores it without them. So selectors are rewritten on the way there, and rows labelled
// on the way back.

namespace sketchcar {

/// One Prometheus, or several replicas of it.
struct Site {
  Labels labels;  ///< Its external labels, but for those that tell replicas apart.
  /// Those of them that some series have as their own, with the values. None are listed where any may occur.
  std::map<std::string, std::vector<std::string>, std::less<>> own_values;

  bool may_match(const Selector& selector) const;
  bool may_match(const Expr& expr) const;  // Any of its selectors.
  /// Selects the same series among those that the site holds, which lack its labels. That seldom takes more
  /// than one selector, and no series matches two.
  std::vector<Selector> localised(const Selector& selector) const;
  /// Likewise for all of `expr`. Requires that no label_replace or label_join in it names one of `labels`.
  ExprPtr rewritten(const ExprPtr& expr) const;

  friend bool operator==(const Site&, const Site&) = default;
};

/// Whether the result of `expr` would have `label`, if all the series that it selects did.
bool keeps_label(const Expr& expr, const std::string& label);

Labels with_site_labels(Labels labels, const Labels& site);
/// Gives `rows`, the value of `expr` at a site, those of its labels that `expr` keeps.
Result<Matrix> with_site_labels(Matrix rows, const Expr& expr, const Labels& site);

}  // namespace sketchcar
