#include "precompute/tables/heavy_choice.h"

#include <algorithm>

namespace sketchcar {
namespace {

Result<WeighedKeys> certify_top(WeighedKeys named, std::optional<double> others, std::size_t k) {
  if (named.size() <= k && !others) return named;
  if (named.size() < k) return undecided("which keys rank among the first k");
  std::sort(named.begin(), named.end(),
            [](const WeighedKey& a, const WeighedKey& b) { return a.estimate.value > b.estimate.value; });
  double best_loser = others.value_or(-std::numeric_limits<double>::infinity());
  for (; named.size() > k; named.pop_back()) best_loser = std::max(best_loser, named.back().estimate.high);
  if (std::ranges::all_of(named, [&](const WeighedKey& one) { return one.estimate.low >= best_loser; }))
    return named;
  return undecided("which keys rank among the first k");
}

Result<WeighedKeys> certify_threshold(WeighedKeys named, std::optional<double> others,
                                      const HeavyQuery& query) {
  const auto passes = [&](double value) {
    return query.kind == HeavyQuery::Kind::kAbove ? value > query.limit : value >= query.limit;
  };
  std::erase_if(named, [&](const WeighedKey& one) { return !passes(one.estimate.high); });
  const bool all_pass =
      std::ranges::all_of(named, [&](const WeighedKey& one) { return passes(one.estimate.low); });
  if (all_pass && !(others && passes(*others))) return named;
  return undecided("which keys pass the threshold");
}

}  // namespace

Result<WeighedKeys> certify_heavy(WeighedKeys named, std::optional<double> others, const HeavyQuery& query) {
  if (query.kind != HeavyQuery::Kind::kTop) return certify_threshold(std::move(named), others, query);
  return certify_top(std::move(named), others, static_cast<std::size_t>(query.limit));
}

Error undecided(std::string_view what) {
  return make_error(ErrorCode::kInexact, "the bounds of a sketch do not decide {}", what);
}

void write_keys(const WeighedKeys& keys, std::size_t step, RowIndex& rows, Matrix& result) {
  for (const auto& [key, estimate] : keys) {
    const std::size_t row = rows.find_or_add(key);
    if (row == result.rows()) result.add_row(key);
    result.values(row)[step] = estimate.value;
    result.low(row)[step] = estimate.low;
    result.high(row)[step] = estimate.high;
  }
}

}  // namespace sketchcar
