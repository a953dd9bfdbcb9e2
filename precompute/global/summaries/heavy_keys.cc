// The largest of many totals (Cao and Wang, PODC 2004). A site names its own largest, exactly. Its one cell
// bounds all the rest, and may have a Count-Min or Count-Sketch of them, for a key that only other sites
// name.

#include <cmath>
#include <set>

#include "precompute/global/summaries/families.h"
#include "precompute/sketches/count_min.h"
#include "precompute/sketches/packing.h"
#include "precompute/tables/heavy_choice.h"
#include "precompute/tables/sketch_cells.h"
#include "promql/functions/rows.h"

namespace sketchcar {
namespace {

constexpr int kCounterBits = 4;

/// The start of a cell.
struct Rest {
  double least = 0;  // Both include 0, which a key that is not there weighs.
  double most = 0;
  double lacks_no_named_key = 0;  // 1 where the site was told which to name.
};

std::vector<ExprPtr> inputs(const Expr& expr) { return {as_heavy_query(expr)->totals}; }

bool pays(const SummaryInput& input) {
  return input.rows.rows() >= 4 * (input.plan.sketch.heavy_keys + input.named_keys.size());
}

std::string pack_rest(const SummaryInput& input, std::span<const WeightedKey> keys) {
  Rest rest{.lacks_no_named_key = input.named_keys.empty() ? 0.0 : 1.0};
  for (const WeightedKey& key : keys) {
    rest.least = std::min(rest.least, key.weight);
    rest.most = std::max(rest.most, key.weight);
  }
  std::string cell;
  append_raw(cell, rest);
  const SketchParams& params = input.plan.sketch;
  if (!counts_by_key(params.family) || keys.size() < params.width * params.depth) return cell;
  const std::unique_ptr<FrequencySketch> sketch = make_frequency_sketch(params);
  sketch->add(keys);
  if (auto* count_min = dynamic_cast<CountMin*>(sketch.get())) count_min->coarsen(kCounterBits);
  sketch->pack(cell);
  return cell;
}

Result<Piece> summarise(const SummaryInput& input) {
  const std::size_t steps = input.grid.count;
  Piece piece{input.grid, Matrix(steps), {{Labels(), std::vector<std::string>(steps)}}, input.plan.sketch};
  std::vector<std::optional<std::size_t>> places(input.rows.rows());
  std::vector<std::pair<double, std::size_t>> ranked;
  std::vector<WeightedKey> rest;
  for (std::size_t step = 0; step < steps; ++step) {
    ranked.clear();
    for (std::size_t row = 0; row < input.rows.rows(); ++row) {
      const double value = input.rows.row(row).values[step];
      if (is_absent(value)) continue;
      if (!std::isfinite(value)) return uncertified("the rank of a total that is not finite");
      ranked.emplace_back(value, row);
    }
    const std::size_t named = std::min<std::size_t>(input.plan.sketch.heavy_keys, ranked.size());
    std::ranges::nth_element(ranked, ranked.begin() + static_cast<std::ptrdiff_t>(named), std::greater());
    rest.clear();
    for (std::size_t rank = 0; const auto& [value, row] : ranked) {
      const Labels& key = input.rows.labels(row);
      if (rank++ >= named && !std::ranges::binary_search(input.named_keys, key.hash())) {
        rest.push_back({key.hash(), value});
        continue;
      }
      if (!places[row]) places[row] = piece.values.add_row(key);
      piece.values.values(*places[row])[step] = value;
    }
    if (!rest.empty()) piece.cells[0].cells[step] = pack_rest(input, rest);
  }
  return piece;
}

/// Weighs the keys that any site names, one step at a time.
class Weigher {
 public:
  explicit Weigher(const SummaryMerge& merge) : merge_(merge), query_(*as_heavy_query(merge.expr)) {
    for (std::size_t site = 0; site < merge.pieces.size(); ++site) {
      const Matrix& values = merge.pieces[site].values;
      for (std::size_t row = 0; row < values.rows(); ++row) {
        const std::size_t key = keys_.find_or_add(values.labels(row));
        rows_.resize(keys_.size());
        rows_[key].emplace_back(site, values.row(row).values.data());
      }
    }
  }

  double delta() const { return delta_; }
  KeyHashes contenders() const { return {contenders_.begin(), contenders_.end()}; }

  Result<WeighedKeys> choose(std::size_t step) {
    RETURN_IF_ERROR(read_rests(step));
    WeighedKeys named;
    std::vector<std::size_t> numbers;
    for (std::size_t key = 0; key < keys_.size(); ++key) {
      if (std::ranges::all_of(rows_[key], [&](const auto& row) { return is_absent(row.second[step]); }))
        continue;
      named.push_back({keys_.labels(key), weigh(key, step, 0)});
      numbers.push_back(key);
      if (!std::isfinite(named.back().estimate.value))
        return uncertified("the rank of a total that is not finite");
    }
    const double bar = bar_for(named);
    std::vector<std::size_t> open;
    for (std::size_t i = 0; i < named.size(); ++i) {
      if (named[i].estimate.high >= bar && named[i].estimate.low < named[i].estimate.high) open.push_back(i);
    }
    for (const std::size_t i : open) {
      contenders_.insert(named[i].key.hash());
      named[i].estimate = weigh(numbers[i], step, open.size() * rests_.size());
    }
    std::optional<double> others;
    for (const SiteRest& rest : rests_) others = others.value_or(0) + rest.bounds.most;
    return certify_heavy(std::move(named), others, query_);
  }

 private:
  struct SiteRest {
    std::size_t site;
    Rest bounds;
    std::unique_ptr<FrequencySketch> family;
    std::optional<FrequencySketch::View> sketch;
  };

  Status read_rests(std::size_t step) {
    rests_.clear();
    for (std::size_t site = 0; site < merge_.pieces.size(); ++site) {
      const Piece& piece = merge_.pieces[site];
      if (piece.cells.empty() || piece.cells[0].cells[step].empty()) continue;
      const std::string_view cell = piece.cells[0].cells[step];
      if (cell.size() < sizeof(Rest)) return Error{ErrorCode::kCorrupt, "a cell of heavy keys is cut short"};
      SiteRest& rest = rests_.emplace_back(site, load_raw<Rest>(cell.data()));
      if (cell.size() == sizeof(Rest) || !counts_by_key(piece.sketch.family)) continue;
      rest.family = make_frequency_sketch(piece.sketch);
      RETURN_IF_ERROR(rest.family->check_packed(cell.substr(sizeof(Rest))));
      rest.sketch.emplace(cell.substr(sizeof(Rest)));
    }
    return {};
  }

  /// A key that cannot weigh this much is not returned.
  double bar_for(const WeighedKeys& named) const {
    if (query_.kind != HeavyQuery::Kind::kTop) return query_.limit;
    const auto places = static_cast<std::size_t>(query_.limit);
    if (named.size() < places) return -std::numeric_limits<double>::infinity();
    std::vector<double> lows(named.size());
    std::ranges::transform(named, lows.begin(), [](const WeighedKey& one) { return one.estimate.low; });
    std::ranges::nth_element(lows, lows.begin() + static_cast<std::ptrdiff_t>(places - 1), std::greater());
    return lows[places - 1];
  }

  /// The sketches are read if `readings` is above 0. So many share the chance of a miss.
  Estimate weigh(std::size_t key, std::size_t step, std::size_t readings) {
    const std::uint64_t hash = keys_.labels(key).hash();
    const bool was_asked_for = std::ranges::binary_search(merge_.contenders, hash);
    double low = 0;
    double high = 0;
    auto row = rows_[key].begin();
    for (const SiteRest& rest : rests_) {
      while (row != rows_[key].end() && row->first < rest.site) ++row;
      const bool is_named =
          row != rows_[key].end() && row->first == rest.site && !is_absent(row->second[step]);
      if (is_named || (was_asked_for && rest.bounds.lacks_no_named_key != 0)) continue;
      const Estimate share =
          readings > 0 ? share_of(rest, hash, readings) : Estimate{0, rest.bounds.least, rest.bounds.most};
      low += share.low;
      high += share.high;
    }
    double known = 0;
    for (const auto& [site, values] : rows_[key]) known += is_absent(values[step]) ? 0 : values[step];
    return {known + (low + high) / 2, known + low, known + high};
  }

  Estimate share_of(const SiteRest& rest, std::uint64_t key, std::size_t readings) {
    Estimate share{0, rest.bounds.least, rest.bounds.most};
    if (!rest.sketch || rest.sketch->totals().refused != 0) return share;
    const SketchParams& params = merge_.pieces[rest.site].sketch;
    Estimate read = share;
    if (const auto* count_min = dynamic_cast<const CountMin*>(rest.family.get())) {
      const double chance = std::pow(params.delta / static_cast<double>(readings), 1.0 / params.depth);
      read.high = count_min->least_counter(*rest.sketch, key);
      read.low = read.high * (1 - std::exp2(-kCounterBits)) - rest.sketch->noise(params.width, chance);
      if (read.low > share.low) delta_ = std::max(delta_, params.delta);
    } else if (const std::optional<Estimate> median = rest.family->estimate(*rest.sketch, key)) {
      read = *median;
      delta_ = std::max(delta_, params.delta * static_cast<double>(readings) / params.heavy_keys);
    }
    return {0, std::clamp(read.low, share.low, std::max(share.low, share.high)),
            std::clamp(read.high, share.low, std::max(share.low, share.high))};
  }

  const SummaryMerge& merge_;
  const HeavyQuery query_;
  RowIndex keys_;
  std::vector<std::vector<std::pair<std::size_t, const double*>>>
      rows_;  // By key: each site, and its values.
  std::vector<SiteRest> rests_;
  std::set<std::uint64_t> contenders_{merge_.contenders.begin(), merge_.contenders.end()};
  double delta_ = 0;
};

Result<Matrix> merge(const SummaryMerge& merge) {
  Weigher weigher(merge);
  Matrix result(merge.grid.count);
  result.add_intervals();
  RowIndex rows;
  Status status;
  for (std::size_t step = 0; step < merge.grid.count; ++step) {
    const Result<WeighedKeys> chosen = weigher.choose(step);
    if (chosen.ok()) write_keys(*chosen, step, rows, result);
    if (!chosen.ok()) status = chosen.error();  // The other steps have contenders too.
  }
  merge.contenders = weigher.contenders();
  RETURN_IF_ERROR(status);
  result.doubt.delta = weigher.delta();
  return result;
}

}  // namespace

const Summary kHeavyKeys{inputs, pays, summarise, merge, /*merges_rows=*/true};

}  // namespace sketchcar
