#include "optimizer/global/locality.h"

#include <absl/container/flat_hash_set.h>
#include <set>

#include "precompute/global/part_plan.h"
#include "precompute/tables/table_view.h"
#include "promql/eval/traits.h"
#include "promql/parser/inspect.h"

namespace sketchcar {
namespace {

/// The comparison keeps a site from joining rows that differ only in whether an external label is their own.
ExprPtr keys_of(const Grouping& key, const std::vector<ExprPtr>& operands) {
  ExprPtr keys;
  for (const ExprPtr& operand : operands) {
    const ExprPtr groups = make_expr(Aggregate{AggregateOp::kGroup, key, nullptr, operand});
    keys = keys ? make_expr(Binary{BinaryOp::kOr, keys, groups}) : groups;
  }
  return make_expr(Binary{BinaryOp::kGreater, keys, make_expr(NumberLiteral{0}, ValueType::kScalar)});
}

}  // namespace

Locality::Locality(std::span<const Site> sites, bool may_use_witnesses)
    : sites_(sites), may_use_witnesses_(may_use_witnesses) {
  std::set<std::string_view> names;
  for (const Site& site : sites) {
    for (const Label& label : site.labels) names.insert(label.name);
  }
  names_.assign(names.begin(), names.end());
}

std::optional<std::vector<ExprPtr>> Locality::of(const ExprPtr& expr) const {
  Witnesses witnesses;
  return is_local(expr, /*is_in_join=*/false, witnesses) ? std::optional(witnesses) : std::nullopt;
}

bool Locality::is_local(const ExprPtr& expr, bool is_in_join, Witnesses& witnesses) const {
  if (selector_of(*expr) != nullptr) return true;
  if (expr->type == ValueType::kScalar || !reads_series(*expr)) return false;
  if (expr->as<Call>()) return is_local_call(expr, is_in_join, witnesses);
  if (const auto* negation = expr->as<Negation>()) return is_local(negation->inner, is_in_join, witnesses);
  if (const auto* subquery = expr->as<Subquery>()) {
    Witnesses inner;
    if (!is_local(subquery->inner, is_in_join, inner)) return false;
    for (ExprPtr& keys : inner)
      witnesses.push_back(make_expr(Call{"present_over_time", {with_children(*expr, {std::move(keys)})}}));
    return true;
  }
  if (const auto* aggregate = expr->as<Aggregate>()) {
    return aggregate->op != AggregateOp::kCountValues &&
           !(aggregate->parameter && reads_series(*aggregate->parameter)) &&
           is_local(aggregate->inner, is_in_join, witnesses) &&
           keeps_sites_apart(aggregate->grouping, {aggregate->inner}, is_in_join, witnesses);
  }
  const Binary& binary = *expr->as<Binary>();
  if (binary.left->type == binary.right->type) return is_local_join(binary, witnesses);
  const bool is_on_left = binary.left->type != ValueType::kScalar;
  return !reads_series(is_on_left ? *binary.right : *binary.left) &&
         is_local(is_on_left ? binary.left : binary.right, is_in_join, witnesses);
}

bool Locality::is_local_call(const ExprPtr& expr, bool is_in_join, Witnesses& witnesses) const {
  const Call& call = *expr->as<Call>();
  if (calls(*expr, "absent", "absent_over_time", "vector", "info") || call.function.starts_with("sort"))
    return false;
  ExprPtr series;
  for (const ExprPtr& argument : call.arguments) {
    const auto* text = argument->as<StringLiteral>();
    if (text != nullptr && is_site_label(text->value)) return false;  // The site's series lack that label.
    if (argument->type == ValueType::kScalar && reads_series(*argument)) return false;
    if (argument->type == ValueType::kVector || argument->type == ValueType::kMatrix) series = argument;
  }
  if (!series || !is_local(series, is_in_join, witnesses)) return false;
  return !calls(*expr, "histogram_quantile", "histogram_fraction") ||
         keeps_sites_apart({.without = true, .labels = {"le"}}, {series}, /*may_try=*/false, witnesses);
}

bool Locality::is_local_join(const Binary& join, Witnesses& witnesses) const {
  if (is_aggregated(*join.left) && is_aggregated(*join.right)) return false;  // There is little to be saved.
  const auto is_kept_by_one = [&](const std::string& name) {
    return keeps_label(*join.left, name) != keeps_label(*join.right, name);
  };
  if (join.op == BinaryOp::kOr && std::ranges::any_of(names_, is_kept_by_one)) return false;
  return is_local(join.left, /*is_in_join=*/true, witnesses) &&
         is_local(join.right, /*is_in_join=*/true, witnesses) &&
         keeps_sites_apart({!join.matching.on, join.matching.labels}, {join.left, join.right},
                           /*may_try=*/true, witnesses);
}

bool Locality::keeps_sites_apart(const Grouping& key, const std::vector<ExprPtr>& operands, bool may_try,
                                 Witnesses& witnesses) const {
  std::vector<std::string> kept;
  for (const std::string& name : names_) {
    const auto keepers =
        std::ranges::count_if(operands, [&](const ExprPtr& one) { return keeps_label(*one, name); });
    if (!keeps(key, name) || keepers == 0) continue;
    if (keepers < std::ssize(operands)) return false;
    kept.push_back(name);
  }
  absl::flat_hash_set<Labels> seen;
  bool are_apart = true;
  bool may_be_own = false;
  for (const Site& site : sites_) {
    are_apart &= seen.insert(site.labels.keeping(kept)).second;
    for (const auto& [name, values] : site.own_values) may_be_own |= std::ranges::binary_search(kept, name);
  }
  if (are_apart && !may_be_own) return true;
  if (!may_use_witnesses_ || !(are_apart || may_try) || (!key.without && key.labels.empty())) return false;
  witnesses.push_back(keys_of(are_apart ? Grouping{.labels = kept} : key, operands));
  return true;
}

}  // namespace sketchcar
