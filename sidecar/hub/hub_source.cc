#include "sidecar/hub/hub_source.h"

#include "precompute/tables/family_shapes.h"
#include "precompute/tables/histogram_rows.h"
#include "promql/eval/bound.h"
#include "promql/functions/rows.h"
#include "promql/parser/inspect.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

auto key_of(const Expr& expr, const Grid& grid) {
  return std::tuple(to_promql(expr), grid.start, grid.step, grid.count);
}

Matrix one_after_another(const std::vector<SitePiece>& pieces, std::size_t steps) {
  Matrix all(steps);
  for (const SitePiece& one : pieces) {
    const Matrix& values = one.piece.values;
    for (std::size_t row = 0; row < values.rows(); ++row) all.accept(values.labels(row), values.row(row));
    all.doubt = {std::max(all.doubt.rank, values.doubt.rank), std::max(all.doubt.delta, values.doubt.delta)};
  }
  return all;
}

bool has_any_histogram(const std::vector<SitePiece>& pieces) {
  return std::ranges::any_of(pieces, [](const SitePiece& one) { return one.piece.has_histograms(); });
}

/// Sums up here the rows of the sites that sent those.
Result<Matrix> merge_summary(const SplitPart& part, const PartAsk& ask, std::vector<SitePiece> sent,
                             KeyHashes& contenders) {
  const Summary& summary = *summary_of(ask.part);
  std::vector<Piece> pieces;
  for (SitePiece& one : sent) {
    Piece& piece = one.piece;
    if (!summary.merges_rows && !piece.cells.empty() && piece.sketch != ask.part.sketch)
      return Error{ErrorCode::kInexact, "the sites' sketches are of different sizes"};
    if (!summary.merges_rows && piece.values.rows() > 0) {
      ASSIGN_OR_RETURN(pieces.emplace_back(), summary.summarise({ask.part, ask.grid, piece.values, {}}));
    }
    pieces.push_back(std::move(piece));
  }
  const bool has_own_quantile = aggregates_with(*ask.part.expr, AggregateOp::kQuantile);
  return summary.merge(
      {has_own_quantile ? *part.node : *ask.part.expr, ask.part.sketch, ask.grid, pieces, contenders});
}

}  // namespace

HubSource::HubSource(const Split& split, const Query& query, SiteReads& reads, SiteGets& gets)
    : split_(split), dialect_(query.dialect), reads_(reads), gets_(gets) {
  for (const SplitPart& part : split.parts) {
    if (part.is_fallback || part.plan.length != 0) continue;
    const SiteReads::Choice sites = reads.selected_by(*part.plan.expr);
    reads.start(ask_for(part, query.grid, Precision::kMayApproximate, sites), sites);
  }
}

PartAsk HubSource::ask_for(const SplitPart& part, const Grid& grid, Precision precision,
                           const SiteReads::Choice& sites) const {
  PartAsk ask{part.plan, grid, precision};
  if (summary_of(ask.part) != nullptr)
    ask.part.sketch = reads_.pushed_sketch(ask, sites).value_or(ask.part.sketch);
  return ask;
}

Result<std::vector<SitePiece>> HubSource::read_checked(const SplitPart& part, const PartAsk& ask,
                                                       const SiteReads::Choice& sites) {
  reads_.start(ask, sites);
  Overlaps overlaps(part, ask.grid, sites, dialect_, reads_);
  ASSIGN_OR_RETURN(std::vector<SitePiece> pieces, reads_.read(ask, sites));
  RETURN_IF_ERROR(overlaps.check_twins());
  ASSIGN_OR_RETURN(const bool is_whole, overlaps.are_joins_whole(pieces));
  has_broken_join_ |= !is_whole;
  if (has_broken_join_) return Error{ErrorCode::kUnsupported, "a join matches series of several sites"};
  for (const SitePiece& one : pieces)
    most_rows_ = std::max(most_rows_, one.piece.values.rows() + one.piece.cells.size());
  return pieces;
}

Result<Matrix> HubSource::read_rows(const SplitPart& part, const Grid& grid, Precision precision,
                                    HistogramWorkspace* workspace) {
  const auto kept = kept_rows_.find(key_of(*part.plan.expr, grid));
  ASSIGN_OR_RETURN(std::vector<SitePiece> pieces, kept != kept_rows_.end()
                                                      ? kept->second
                                                      : read_checked(part, {part.plan, grid, precision},
                                                                     reads_.selected_by(*part.plan.expr)));
  if (workspace == nullptr && has_any_histogram(pieces)) {
    is_surprised_ |= with_histograms_.insert(selector_of(*part.node)).second;
    return Error{ErrorCode::kUnsupported, "the sites have native histograms"};
  }
  for (SitePiece& one : pieces) {
    if (workspace == nullptr) break;
    ASSIGN_OR_RETURN(one.piece.values, join_histograms(one.piece.values, {}, *workspace));
  }
  return part.is_partial ? one_after_another(pieces, grid.count) : side_by_side(pieces, grid.count);
}

void HubSource::keep_rows(const PartAsk& ask, std::vector<SitePiece> pieces) {
  const std::vector<ExprPtr> inputs = summary_of(ask.part)->inputs(*ask.part.expr);
  if (inputs.size() == 1) return void(kept_rows_[key_of(*inputs[0], ask.grid)] = std::move(pieces));
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    std::vector<SitePiece>& own = kept_rows_[key_of(*inputs[input], ask.grid)] = {};
    for (const auto& [site, piece, steps] : pieces) {
      Matrix& rows = own.emplace_back(site, Piece{ask.grid, Matrix(ask.grid.count)}, steps).piece.values;
      for (std::size_t row = 0; row < piece.values.rows(); ++row) {
        const Labels& labels = piece.values.labels(row);
        if (labels.get(kInputLabel) == std::to_string(input))
          rows.accept(labels.with(kInputLabel, ""), piece.values.row(row));
      }
    }
  }
}

// Heavy keys take more rounds where they must: for the keys in doubt by name, and then for ever more keys.
Result<Matrix> HubSource::read_summary(const SplitPart& part, const Grid& grid, Precision precision) {
  constexpr int kMostRounds = 4;
  constexpr std::uint32_t kWidening = 8;
  const Summary& summary = *summary_of(part.plan);
  const Error has_rows{ErrorCode::kNotCovered, "the sites have sent their rows"};
  if (kept_rows_.contains(key_of(*summary.inputs(*part.plan.expr).front(), grid))) return has_rows;
  const SiteReads::Choice sites = reads_.selected_by(*part.plan.expr);
  PartAsk ask = ask_for(part, grid, precision, sites);
  for (int round = 1;; ++round) {
    ASSIGN_OR_RETURN(std::vector<SitePiece> pieces, read_checked(part, ask, sites));
    if (std::ranges::all_of(pieces, [](const SitePiece& one) { return one.piece.cells.empty(); })) {
      keep_rows(ask, std::move(pieces));
      return has_rows;
    }
    if (has_any_histogram(pieces)) return Error{ErrorCode::kUnsupported, "some sites have native histograms"};
    KeyHashes contenders = ask.named_keys;
    Result<Matrix> merged = merge_summary(part, ask, std::move(pieces), contenders);
    if (!summary.merges_rows) return merged;
    // Where keys are named in a round trip anyway, another makes them exact.
    const bool may_approximate =
        precision != Precision::kExact && (counts_by_key(ask.part.sketch.family) || round == kMostRounds);
    const AccuracyTarget target =
        may_approximate ? AccuracyTarget{part.room.relative, 0, part.room.delta} : AccuracyTarget();
    if (merged.ok() && assess(*merged, target).missed_steps == 0) return merged;
    if (round == kMostRounds) return uncertified("which keys are the largest");
    ask.part.sketch = {.heavy_keys = ask.part.sketch.heavy_keys * (round > 1 ? kWidening : 1)};
    ask.named_keys = std::move(contenders);
    ask.prefers_call = true;
  }
}

Result<Matrix> HubSource::remembered(Result<Matrix> result) {
  if (!result.ok()) failure_ = result.error();
  return result;
}

TimeSet HubSource::tabulated(const Expr& expr, const Grid& /*grid*/, Precision precision) {
  const SplitPart* const part = split_.part_at(expr);
  if (part == nullptr) return {};
  const SketchParams& sketch = part->plan.sketch;
  const bool can_be_exact = sketch.family == Family::kExact || counts_by_key(sketch.family);
  return can_be_exact || precision != Precision::kExact ? TimeSet(kAllTime) : TimeSet();
}

Result<Matrix> HubSource::read_table(const Expr& expr, const Grid& grid, Precision precision) {
  const SplitPart& part = *split_.part_at(expr);
  return remembered(summary_of(part.plan) != nullptr ? read_summary(part, grid, precision)
                                                     : read_rows(part, grid, precision, nullptr));
}

Result<Matrix> HubSource::read_histogram_table(const Expr& expr, const Grid& grid,
                                               HistogramWorkspace& workspace) {
  const SplitPart& part = *split_.part_at(expr);
  if (summary_of(part.plan) != nullptr)
    return Error{ErrorCode::kUnsupported, "native histograms have no summary"};
  return remembered(read_rows(part, grid, Precision::kExact, &workspace));
}

TimeSet HubSource::readable(const SeriesRead& request) {
  const auto stands_for_part = [&](const SplitPart& part) {
    return selector_of(*part.node) == &request.selector;
  };
  return std::ranges::any_of(split_.parts, stands_for_part) ? TimeSet() : TimeSet(kAllTime);
}

// Only for a range function whose parameter is from all sites.
Result<Doubt> HubSource::read(const SeriesRead& request, Precision /*precision*/, RowSink& sink) {
  if (std::ranges::count(split_.label_sources, &request.selector) > 0) return Doubt();
  std::vector<double> values(request.windows.ends.count);
  RETURN_IF_ERROR(
      read_samples(request.selector, request.windows.span(), [&](const Labels& labels, SampleSpan samples) {
        request.function.over_samples(samples, request.windows, values);
        if (has_values(values)) sink.accept(labels, {values});
        return Status();
      }));
  return Doubt();
}

Status HubSource::read_samples(const Selector& selector, TimeRange range, const TakeSamples& take) {
  return gets_.read_samples(selector, range, take);
}

}  // namespace sketchcar
