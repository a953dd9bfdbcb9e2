// Range functions over edges' panes, of which the newest may be behind by as much as the gate allows.
// docs/edges.md derives the bounds.

#include "precompute/global/windows/pane_reader.h"

#include <cmath>

#include "precompute/global/windows/gate.h"
#include "precompute/panes/cut_pane.h"
#include "precompute/sketches/estimate_row.h"
#include "precompute/sketches/kll.h"
#include "promql/functions/statistics.h"

namespace sketchcar {
namespace {

/// One row's panes over one window.
struct Gathered {
  CutWindow window;
  std::uint64_t unknown = 0;  ///< Samples of cut panes, which may or may not lie inside.
  std::optional<Pane> gated;  ///< The copy of the open pane, if the true one may differ.
  double epsilon = 0;
  bool ends_early = false;  ///< The edge has samples after the window's end.
  std::vector<std::string> sketches;
  std::vector<double> loose_values;  ///< Known samples of a cut pane.

  std::uint64_t unsent() const { return gated ? most_unsent(gated->summary.count, epsilon) : 0; }
};

class PaneReader {
 public:
  PaneReader(const StreamCopy& copy, const WindowFunction& function, const Windows& windows)
      : copy_(copy), stream_(copy.plan()), function_(function), windows_(windows) {}

  const Doubt& doubt() const { return doubt_; }

  /// Nothing where no bound is known. An absent value is an Estimate too.
  std::optional<Estimate> read(std::size_t row, std::size_t step) {
    const std::optional<Gathered> panes = gather(row, windows_.at(step));
    if (!panes) return std::nullopt;
    if (panes->window.widest.count == 0) return Estimate{absent_value()};
    if (function_.from_summary == nullptr) return quantile(*panes, windows_.parameter[step]);
    const std::optional<Estimate> copy = of_copy(function_, *panes, step);
    return copy && panes->gated ? widened(*copy, *panes, step) : copy;
  }

 private:
  std::optional<Gathered> gather(std::size_t row, TimeRange range) const {
    Gathered panes;
    const Grid units = units_touching(range, stream_.length);
    for (std::size_t unit = 0; unit < units.count; ++unit) {
      const TimeRange span{units.at(unit) - stream_.length + 1, units.at(unit)};
      Cell cell = Cell::load(copy_.cells().cell(row, span.last), stream_);
      const Pane pane = cell.pane();
      if (cell.empty()) continue;
      Share share = share_in(pane, span, span.clipped(range));
      const OpenState* const open = copy_.open_unit(span.last);
      if (open != nullptr && open->epsilon > 0 && is_gated(pane, stream_)) {
        // The copy does not say where its unsent samples lie, so the window must hold the pane's start.
        if (panes.gated || range.first > span.first) return std::nullopt;
        if (share != Share::kAll) share = Share::kUnknown;
        panes.gated = pane;
        panes.epsilon = open->epsilon;
        panes.ends_early = range.last < open->highest;
      }
      add(panes, pane, share, std::move(cell.sketch));
    }
    return panes;
  }

  Share share_in(const Pane& pane, TimeRange span, TimeRange inside) const {
    if (inside == span) return Share::kAll;
    const Share share = share_of(pane.summary, stream_.parts, span, inside, function_);
    // Several series of a group may share its last time.
    const bool is_partial = share == Share::kLast || share == Share::kLastTwo;
    return is_partial && stream_.kind == PartKind::kGroupWindows ? Share::kUnknown : share;
  }

  void add(Gathered& panes, const Pane& pane, Share share, std::string sketch) const {
    const SummaryParts parts = stream_.parts;
    const WindowSummary part =
        share == Share::kUnknown ? pane.summary : summary_of(share, pane.summary, parts);
    panes.window.widest.append(part, parts);
    if (share == Share::kUnknown) {
      panes.unknown += pane.summary.count;
      panes.window.is_plain &= pane.is_plain;
      return;
    }
    panes.window.certain.append(part, parts);
    if (share == Share::kAll && !sketch.empty()) panes.sketches.push_back(std::move(sketch));
    if (share == Share::kLast || share == Share::kLastTwo)
      panes.loose_values.push_back(pane.summary.last.value);
    if (share == Share::kLastTwo) panes.loose_values.push_back(pane.summary.previous.value);
  }

  std::optional<Estimate> of_copy(const WindowFunction& function, const Gathered& panes,
                                  std::size_t step) const {
    if (panes.unknown > 0) return bound_cut_window(function, panes.window, windows_, step);
    const std::optional<double> value = function.from_summary(panes.window.certain, windows_, step);
    return value ? std::optional(Estimate{*value, *value, *value}) : std::nullopt;
  }

  /// Extends the bound that holds for the copy to every state that the gate would have let stand.
  std::optional<Estimate> widened(Estimate bound, const Gathered& panes, std::size_t step) const {
    const std::string_view name = function_.name;
    const WindowSummary& open = panes.gated->summary;
    if (name == "rate" || name == "increase") {
      if (is_absent(bound.value)) return bound;
      CutWindow window = panes.window;
      window.widest.last.value += Reach(increase_of(open), panes.epsilon).high - increase_of(open);
      return bound_cut_window(function_, window, windows_, step);
    }
    if (name == "present_over_time") return bound;
    if (name == "max_over_time" || name == "min_over_time") {
      if (!std::isfinite(bound.value))
        return bound.low < bound.high || panes.unknown > 0 ? std::nullopt : std::optional(bound);
      if (name == "max_over_time") bound.high = std::fmax(bound.high, Reach(open.max, panes.epsilon).high);
      if (name == "min_over_time") bound.low = std::fmin(bound.low, Reach(open.min, panes.epsilon).low);
      return bound;
    }
    if ((stream_.parts & kSumPart) == 0) return std::nullopt;
    if (name == "count_over_time")
      return Estimate{bound.value, bound.low, bound.high + static_cast<double>(panes.unsent())};
    if (name != "sum_over_time" && name != "avg_over_time") return std::nullopt;
    // The gate saw a signed sum only at the check, and it may have been anywhere before.
    if (!panes.gated->is_plain && panes.ends_early) return std::nullopt;
    if (!std::isfinite(bound.value)) return bound;
    return widened_sum(bound.value, panes, step);
  }

  std::optional<Estimate> widened_sum(double value, const Gathered& panes, std::size_t step) const {
    const std::optional<Estimate> copy = of_copy(*find_window_function("sum_over_time"), panes, step);
    if (!copy) return std::nullopt;
    const double open = panes.gated->summary.sum.value();
    const Reach reach(open, panes.epsilon);
    const double low = copy->low + (panes.gated->is_plain ? 0 : reach.low - open);
    const double high = copy->high + reach.high - open;
    if (function_.name == "sum_over_time") return Estimate{value, low, high};
    const auto fewest = static_cast<double>(panes.window.certain.count);
    const auto most = static_cast<double>(panes.window.widest.count + panes.unsent());
    return Estimate{value, std::min(low / fewest, low / most), std::max(high / fewest, high / most)};
  }

  std::optional<Estimate> quantile(const Gathered& panes, double phi) {
    if (stream_.sketch.family == Family::kKll)
      return panes.unknown == 0 ? quantile_by_rank(panes, phi) : std::nullopt;
    DDSketch sketch(stream_.sketch.alpha);
    for (const std::string& packed : panes.sketches) sketch.add_packed(packed);
    sketch.add(panes.loose_values);
    const std::uint64_t unsent = panes.unsent();
    if (panes.unknown > 0 || sketch.count() == 0)
      return bound_cut_quantile(sketch, panes.unknown + unsent, phi);
    const Estimate estimate = sketch.quantile(phi);
    if (unsent == 0 || quantile_out_of_range(phi)) return estimate;
    if (!std::isfinite(estimate.value)) return std::nullopt;
    const double shift = static_cast<double>(unsent) / static_cast<double>(sketch.count() + unsent - 1);
    doubt_.rank = std::max(doubt_.rank, std::max(phi, 1 - phi) * shift);
    return estimate;
  }

  std::optional<Estimate> quantile_by_rank(const Gathered& panes, double phi) {
    KllSketch sketch(stream_.sketch.k, stream_.sketch.seed);
    for (const std::string& packed : panes.sketches) sketch.add_packed(packed);
    for (const double value : panes.loose_values) sketch.add(value);
    if (sketch.empty()) return std::nullopt;
    const Result<double> value = sketch.quantile(phi);
    if (!value.ok()) return std::nullopt;
    doubt_ = {std::max(doubt_.rank, sketch.doubt().rank), std::max(doubt_.delta, sketch.doubt().delta)};
    return Estimate{*value, *value, *value};
  }

  const StreamCopy& copy_;
  const PartPlan& stream_;
  const WindowFunction& function_;
  const Windows& windows_;
  Doubt doubt_;
};

bool is_exact(const Estimate& estimate, const WindowFunction& function) {
  const bool is_from_sketch = function.from_summary == nullptr;
  return is_absent(estimate.value) || !(is_from_sketch || estimate.low < estimate.high);
}

}  // namespace

Result<Doubt> read_panes(const StreamCopy& copy, const TableView& view, const WindowFunction& function,
                         const Windows& windows, Precision precision, RowSink& sink) {
  PaneReader reader(copy, function, windows);
  EstimateRow estimates(windows.ends.count);
  for (std::size_t row = 0; row < copy.cells().size(); ++row) {
    const Labels& labels = copy.cells().labels(row);
    if (!view.selects(labels)) continue;
    estimates.restart();
    for (std::size_t step = 0; step < windows.ends.count; ++step) {
      const std::optional<Estimate> estimate = reader.read(row, step);
      if (!estimate || (precision == Precision::kExact && !is_exact(*estimate, function)))
        return make_error(ErrorCode::kInexact, "the windows that it pushed do not decide {}", function.name);
      estimates.set(step, *estimate);
    }
    estimates.give(labels, sink);
  }
  return reader.doubt();
}

}  // namespace sketchcar
