#pragma once

#include <span>

#include "precompute/global/site.h"

namespace sketchcar {

/// Tells which expressions each site can compute from its own series, so that their rows together are the
/// value.
///
/// That takes that no group and no match spans two sites. External labels may show it. Otherwise it is left
/// to a *witness*: an expression with a row for each key, of which no two sites may then have the same.
class Locality {
 public:
  /// `sites` must outlive this.
  Locality(std::span<const Site> sites, bool may_use_witnesses);

  /// Its witnesses, or nothing if `expr` is not local.
  std::optional<std::vector<ExprPtr>> of(const ExprPtr& expr) const;
  bool is_site_label(const std::string& name) const { return std::ranges::binary_search(names_, name); }

 private:
  using Witnesses = std::vector<ExprPtr>;

  bool is_local(const ExprPtr& expr, bool is_in_join, Witnesses& witnesses) const;
  bool is_local_call(const ExprPtr& expr, bool is_in_join, Witnesses& witnesses) const;
  bool is_local_join(const Binary& join, Witnesses& witnesses) const;
  bool keeps_sites_apart(const Grouping& key, const std::vector<ExprPtr>& operands, bool may_try,
                         Witnesses& witnesses) const;

  const std::span<const Site> sites_;
  const bool may_use_witnesses_;
  std::vector<std::string> names_;  // Of all the sites' labels, sorted.
};

}  // namespace sketchcar
