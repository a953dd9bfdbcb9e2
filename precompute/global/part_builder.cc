#include "precompute/global/part_builder.h"

#include "precompute/global/piece_coder.h"
#include "precompute/global/site.h"
#include "precompute/global/wire.pb.h"
#include "precompute/tables/histogram_rows.h"
#include "promql/eval/route.h"

namespace sketchcar {
namespace {

Result<Piece> rows_of(const ExprPtr& expr, const Labels& labels, const Grid& grid, SiteData& site,
                      PartNotes& notes) {
  ASSIGN_OR_RETURN(Answer answer, site.evaluate(expr, grid));
  notes.warnings.insert(answer.warnings.begin(), answer.warnings.end());
  notes.infos.insert(answer.infos.begin(), answer.infos.end());
  notes.used_upstream |= answer.used_upstream || answer.used_newest_samples;
  ASSIGN_OR_RETURN(Matrix rows, with_site_labels(std::move(answer.matrix), *expr, labels));
  return Piece{grid, answer.histograms ? split_histograms(rows, *answer.histograms) : std::move(rows)};
}

Result<Piece> input_rows(const std::vector<ExprPtr>& inputs, const Labels& labels, const Grid& grid,
                         SiteData& site, PartNotes& notes) {
  if (inputs.size() == 1) return rows_of(inputs[0], labels, grid, site, notes);
  Piece all{grid, Matrix(grid.count)};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    ASSIGN_OR_RETURN(const Piece one, rows_of(inputs[i], labels, grid, site, notes));
    for (std::size_t row = 0; row < one.values.rows(); ++row)
      all.values.accept(one.values.labels(row).with(kInputLabel, std::to_string(i)), one.values.row(row));
  }
  return all;
}

}  // namespace

Result<Piece> build_part(const PartPlan& plan, const Grid& grid, const KeyHashes& named_keys, SiteData& site,
                         PartNotes& notes) {
  const Summary* const summary = summary_of(plan);
  if (summary == nullptr) {
    ASSIGN_OR_RETURN(Piece rows, rows_of(plan.expr, plan.site, grid, site, notes));
    if (!plan.is_released && !rows.has_histograms()) round_values(rows.values, plan.max_epsilon);
    return rows;
  }
  // The rows of an input may be very many, so the first few steps show how many can be held at once.
  constexpr std::size_t kFirstSteps = 16;
  constexpr std::size_t kPointsAtOnce = 2 << 20;
  PieceJoiner whole(grid);
  for (std::size_t first = 0, stride = kFirstSteps; first < grid.count;) {
    const Grid slice = grid.slice(first, std::min(stride, grid.count - first));
    ASSIGN_OR_RETURN(Piece rows, input_rows(summary->inputs(*plan.expr), plan.site, slice, site, notes));
    first += slice.count;
    stride = 1 + kPointsAtOnce / (1 + rows.values.rows());
    const SummaryInput input{plan, slice, rows.values, named_keys};
    if (!rows.has_histograms() && (plan.is_released || summary->pays(input))) {
      if (Result<Piece> cells = summary->summarise(input); cells.ok()) rows = *std::move(cells);
    }
    whole.add(std::move(rows));
  }
  return std::move(whole).take();
}

Status answer_call(const PartPlan& plan, const wire::Call& call, SiteData& site, wire::Answer& out) {
  if (call.steps() == 0 || call.steps() > std::min<std::uint64_t>(kMostSteps, kEndOfTime / 8 / plan.length) ||
      call.start() < kStartOfTime / 8 || call.start() > kEndOfTime / 8 || plan.kind != PartKind::kPoints)
    return Error{ErrorCode::kUnsupported, "the call's times are out of range"};
  const Grid grid{call.start(), plan.length, call.steps()};
  const KeyHashes keys(call.named_keys().begin(), call.named_keys().end());
  PieceCoder coder(plan);
  PartNotes notes;
  const auto add = [&](const Grid& steps) -> Status {
    ASSIGN_OR_RETURN(const Piece piece, build_part(plan, steps, keys, site, notes));
    coder.encode(piece, *out.add_pieces());
    return {};
  };
  const Status whole = add(grid);
  if (!whole.ok() &&
      (whole.error().code == ErrorCode::kNotCovered || whole.error().code == ErrorCode::kUnavailable)) {
    const TimeSet held = site.held_times(*plan.expr, grid);
    for (const TimeRange range : held.ranges()) {
      if (grid.within(range) != grid)
        static_cast<void>(add(grid.within(range)));  // The first error says why.
    }
  }
  out.mutable_warnings()->Assign(notes.warnings.begin(), notes.warnings.end());
  out.mutable_infos()->Assign(notes.infos.begin(), notes.infos.end());
  out.set_used_upstream(notes.used_upstream);
  return whole;
}

}  // namespace sketchcar
