// The groups with most distinct keys, among very many (Hydra; Manousis and others, VLDB 2022). Groups share a
// grid of HyperLogLogs, each in one cell of each row. So a count is the least of its cells, less what other
// groups may have put there, which the cells of each row show. A site also names its largest groups, with
// their counts there.

#include <cmath>

#include <numeric>
#include "precompute/global/summaries/families.h"
#include "precompute/sketches/bounds.h"
#include "precompute/sketches/hyperloglog.h"
#include "precompute/sketches/packing.h"
#include "precompute/sketches/seeding.h"
#include "precompute/tables/heavy_choice.h"
#include "precompute/tables/sketch_cells.h"

namespace sketchcar {
namespace {

const Aggregate& counts_of(const Expr& expr) { return *as_heavy_query(expr)->totals->as<Aggregate>(); }

/// Names the row of the grid. A group's labels never have it.
const Labels& grid_row() {
  static const Labels kRow{{kInputLabel, "grid"}};
  return kRow;
}

class SharedGrid {
 public:
  explicit SharedGrid(const SketchParams& params)
      : params_(params), cells_(std::size_t{params.width} * params.depth, HyperLogLog(params)) {}

  void clear() {
    for (HyperLogLog& cell : cells_) cell.restart(params_.seed);
  }
  void add(std::uint64_t group, std::uint64_t key) {
    for (std::uint32_t row = 0; row < params_.depth; ++row) cells_[place(group, row)].add(key);
  }
  void pack(std::string& out) {
    std::string packed;
    for (HyperLogLog& cell : cells_) {
      packed.clear();
      cell.pack(packed);
      append_text(out, packed);
    }
  }
  Status add_packed(ByteReader& in) {
    for (HyperLogLog& cell : cells_) {
      const std::string_view packed = read_text(in);
      if (packed.empty()) continue;
      RETURN_IF_ERROR(cell.check_packed(packed));
      cell.add_packed(packed);
    }
    return in.ok() ? Status() : Error{ErrorCode::kCorrupt, "a shared grid is cut short"};
  }

  /// Readies estimate(). `chance` is that with which all of a group's cells may hold more of others than
  /// their row's collision term.
  void count(double chance) {
    counts_.clear();
    for (HyperLogLog& cell : cells_) counts_.push_back(cell.empty() ? Estimate() : cell.estimate());
    const auto above =
        static_cast<std::ptrdiff_t>(std::pow(chance, 1.0 / params_.depth) * (params_.width - 1));
    collisions_.clear();
    for (auto row = counts_.begin(); row != counts_.end(); row += params_.width) {
      std::vector<Estimate> ranked(row, row + params_.width);
      std::ranges::nth_element(ranked, ranked.begin() + above, std::greater(), &Estimate::high);
      collisions_.push_back(ranked[static_cast<std::size_t>(above)].high);
    }
  }
  Estimate estimate(std::uint64_t group) const {
    constexpr double kNone = std::numeric_limits<double>::infinity();
    Estimate least{kNone, kNone, kNone};
    for (std::uint32_t row = 0; row < params_.depth; ++row) {
      const Estimate& cell = counts_[place(group, row)];
      least = {std::min(least.value, cell.value), std::min(least.low, cell.low - collisions_[row]),
               std::min(least.high, cell.high)};
    }
    return least;
  }

 private:
  std::size_t place(std::uint64_t group, std::uint32_t row) const {
    return std::size_t{row} * params_.width +
           derive_seed(params_.seed ^ scramble(group), row) % params_.width;
  }

  const SketchParams params_;
  std::vector<HyperLogLog> cells_;
  std::vector<Estimate> counts_;
  std::vector<double> collisions_;
};

std::vector<ExprPtr> inputs(const Expr& expr) { return {counts_of(expr).inner}; }

/// It does where a few groups hold most keys, and stand far above those that they may share a cell with.
bool pays(const SummaryInput& input) {
  constexpr double kRowsPerEntry = 7;  // What a compressed row takes, in entries of a sparse cell.
  constexpr double kLeastSaving = 4;
  const SketchParams& params = input.plan.sketch;
  const HeavyQuery query = *as_heavy_query(*input.plan.expr);
  std::vector<double> sizes;
  double entries = 0;
  for (const RowGroup& group : group_rows(input.rows, counts_of(*input.plan.expr).grouping))
    entries +=
        params.depth * std::min(sizes.emplace_back(group.rows.size()), std::exp2(params.precision) / 3);
  const auto rows = static_cast<double>(input.rows.rows());
  if (sizes.empty() || kLeastSaving * entries > kRowsPerEntry * rows) return false;

  std::ranges::sort(sizes, std::greater());
  const auto from = [&](double rank) {
    return std::span(sizes).subspan(std::min(static_cast<std::size_t>(rank), sizes.size() - 1));
  };
  const std::span<const double> small = from(std::pow(params.delta, 1.0 / params.depth) * params.width);
  const double collisions = small.front() + std::reduce(small.begin(), small.end()) / params.width;
  const double least_returned =
      query.kind == HeavyQuery::Kind::kTop ? from(query.limit - 1).front() : query.limit;
  return collisions <= least_returned * local_error(params).value_or(LocalError()).epsilon / 2;
}

Result<Piece> summarise(const SummaryInput& input) {
  const std::size_t steps = input.grid.count;
  Piece piece{input.grid, Matrix(steps), {{grid_row(), std::vector<std::string>(steps)}}, input.plan.sketch};
  const std::vector<RowGroup> groups = group_rows(input.rows, counts_of(*input.plan.expr).grouping);
  std::vector<std::size_t> places(groups.size());
  SharedGrid grid(input.plan.sketch);
  for (std::size_t step = 0; step < steps; ++step) {
    grid.clear();
    std::vector<std::pair<double, std::size_t>> ranked;
    for (std::size_t group = 0; group < groups.size(); ++group) {
      double count = 0;
      for (const std::size_t row : groups[group].rows) {
        if (is_absent(input.rows.row(row).values[step])) continue;
        grid.add(groups[group].labels.hash(), input.rows.labels(row).hash());
        ++count;
      }
      if (count > 0) ranked.emplace_back(count, group);
    }
    if (ranked.empty()) continue;
    std::ranges::sort(ranked, std::greater());
    const std::size_t named = std::min<std::size_t>(input.plan.sketch.heavy_keys, ranked.size());
    append_raw(piece.cells[0].cells[step], named < ranked.size() ? ranked[named].first : 0.0);
    grid.pack(piece.cells[0].cells[step]);
    for (const auto& [count, group] : std::span(ranked).first(named)) {
      if (places[group] == 0) {
        places[group] = piece.cells.size();
        piece.cells.push_back({groups[group].labels, std::vector<std::string>(steps)});
      }
      append_raw(piece.cells[places[group]].cells[step], count);
    }
  }
  return piece;
}

/// A group has no fewer keys than at any one site, and no more than at all of them together.
Result<WeighedKeys> choose(const SummaryMerge& merge, std::size_t step, SharedGrid& grid, double& delta) {
  grid.clear();
  RowIndex groups;
  WeighedKeys named;
  double others = 0;
  for (const Piece& piece : merge.pieces) {
    const auto own = std::ranges::find(piece.cells, grid_row(), &CellRow::labels);
    if (own == piece.cells.end() || own->cells[step].empty()) continue;
    ByteReader in(own->cells[step]);
    const auto unnamed = read_raw<double>(in);
    others += unnamed;
    RETURN_IF_ERROR(grid.add_packed(in));
    for (const CellRow& row : piece.cells) {
      if (&row == &*own || row.cells[step].size() != sizeof(double)) continue;
      const std::size_t group = groups.find_or_add(row.labels);
      if (group == named.size()) named.push_back({row.labels});
      const auto count = load_raw<double>(row.cells[step].data());
      named[group].estimate.low = std::max(named[group].estimate.low, count);
      named[group].estimate.high += count - unnamed;
    }
  }
  // Each of a group's cells may miss with the sketch's chance, and so may its collision term.
  delta = std::max(delta, merge.sketch.delta * (merge.sketch.depth + 1) * static_cast<double>(named.size()));
  grid.count(merge.sketch.delta);
  for (auto& [group, estimate] : named) {
    const Estimate shared = grid.estimate(group.hash());
    const double most = std::max(estimate.low, estimate.high + others);
    const double low = std::clamp(shared.low, estimate.low, most);
    const double high = std::clamp(shared.high, low, most);
    estimate = {std::round(std::clamp(shared.value, low, high)), std::floor(low), std::ceil(high)};
  }
  return certify_heavy(std::move(named), others > 0 ? std::optional(others) : std::nullopt,
                       *as_heavy_query(merge.expr));
}

Result<Matrix> merge(const SummaryMerge& merge) {
  Matrix result(merge.grid.count);
  result.add_intervals();
  RowIndex rows;
  SharedGrid grid(merge.sketch);
  for (std::size_t step = 0; step < merge.grid.count; ++step) {
    ASSIGN_OR_RETURN(const WeighedKeys chosen, choose(merge, step, grid, result.doubt.delta));
    write_keys(chosen, step, rows, result);
  }
  return result;
}

}  // namespace

const Summary kSharedGrid{inputs, pays, summarise, merge};

}  // namespace sketchcar
