// The units of a stream of points.

#include "precompute/global/unit_builder.h"
#include "precompute/leaves.h"
#include "precompute/reading/store_source.h"
#include "precompute/sketches/ddsketch.h"
#include "precompute/sketches/kll.h"
#include "precompute/sketches/seeding.h"
#include "promql/eval/evaluator.h"
#include "promql/functions/group_index.h"

namespace sketchcar {
namespace {

constexpr std::size_t kCellsPerBuild = 200'000;

/// The store as Prometheus's remote write shows it: with the external labels.
class LabelledSource final : public Source {
 public:
  explicit LabelledSource(const UnitInputs& inputs)
      : inputs_(inputs), store_(inputs.catalog, inputs.dialect, StoreSource::Cuts::kRefuse) {}

  TimeSet readable(const SeriesRead& request) override { return store_.readable(request); }
  Error explain_gap(const SeriesRead& request) override { return store_.explain_gap(request); }

  Result<Doubt> read(const SeriesRead& request, Precision precision, RowSink& sink) override {
    Labeller labeller(inputs_, request.selector, sink);
    return store_.read({inputs_.local_part(request.selector), request.function, request.windows}, precision,
                       labeller);
  }
  /// The store's tables have neither the external labels nor the series behind their sums.
  TimeSet tabulated(const Expr&, const Grid&, Precision) override { return {}; }
  Result<Matrix> read_table(const Expr& expr, const Grid& grid, Precision precision) override {
    return store_.read_table(expr, grid, precision);
  }

 private:
  class Labeller final : public RowSink {
   public:
    Labeller(const UnitInputs& inputs, const Selector& selector, RowSink& sink)
        : inputs_(inputs), selector_(selector), sink_(sink) {}
    void accept(const Labels& labels, const Row& row) override {
      const Labels whole = inputs_.with_external_labels(labels);
      if (!selector_.matches(whole)) return;
      inputs_.origins.note(whole);
      sink_.accept(whole, row);
    }

   private:
    const UnitInputs& inputs_;
    const Selector& selector_;
    RowSink& sink_;
  };

  const UnitInputs& inputs_;
  StoreSource store_;
};

class PointBuilder final : public UnitBuilder {
 public:
  explicit PointBuilder(const UnitInputs& inputs)
      : inputs_(inputs),
        expr_(keeping_apart(inputs.stream.expr, inputs.external_names())),
        is_exact_(inputs.stream.sketch.family == Family::kExact),
        input_(is_exact_ ? expr_ : expr_->as<Aggregate>()->inner),
        source_(inputs_) {}

  TimeSet buildable(const Grid& units) override {
    return local_times(*input_, units, inputs_.dialect, source_, Precision::kExact);
  }

  std::size_t batch_size() const override {
    std::size_t series = 1;
    const std::lock_guard lock(inputs_.catalog.mutex);
    for (const Leaf& leaf : leaves_of(*expr_, inputs_.stream.length, inputs_.dialect))
      inputs_.catalog.for_each_matching(
          *leaf.selector, [&](std::string_view, const Metric& metric) { series += metric.series_count(); });
    return std::clamp<std::size_t>(kCellsPerBuild / series, 1, 1000);
  }

  Result<std::vector<Unit>> build(const Grid& times) override {
    ASSIGN_OR_RETURN(const Matrix input, evaluate_exactly(input_, times, inputs_.dialect, source_));
    RowIndex groups;
    std::vector<std::vector<const double*>> members;
    for (std::size_t row = 0; row < input.rows(); ++row) {
      const Labels& labels = input.labels(row);
      const std::size_t group =
          groups.find_or_add(is_exact_ ? labels : group_labels(labels, expr_->as<Aggregate>()->grouping));
      members.resize(groups.size());
      members[group].push_back(input.row(row).values.data());
    }
    std::vector<Unit> units(times.count);
    std::vector<double> values;
    for (std::size_t step = 0; step < times.count; ++step) {
      units[step].time = times.at(step);
      for (std::size_t group = 0; group < groups.size(); ++group) {
        values.clear();
        for (const double* member : members[group]) {
          if (!is_absent(member[step])) values.push_back(member[step]);
        }
        if (!values.empty())
          units[step].cells.emplace_back(groups.labels(group), cell_of(values, times.at(step)));
      }
    }
    return units;
  }

 private:
  Cell cell_of(std::span<const double> values, Millis time) const {
    Cell cell = Cell::of_value(is_exact_ ? values[0] : 0);
    // The hub merges edges' sketches, so those must not toss the same coins.
    add_quantile_sketch(cell, values, inputs_.stream.sketch, std::bit_cast<std::uint64_t>(values[0]) + time);
    return cell;
  }

  const UnitInputs inputs_;
  const ExprPtr expr_;
  const bool is_exact_;
  const ExprPtr input_;
  LabelledSource source_;
};

}  // namespace

void add_quantile_sketch(Cell& cell, std::span<const double> values, const SketchParams& params,
                         std::uint64_t salt) {
  if (params.family == Family::kDDSketch) {
    DDSketch sketch(params.alpha);
    sketch.add(values);
    sketch.pack(cell.sketch);
  } else if (params.family == Family::kKll) {
    KllSketch sketch(params.k, derive_seed(params.seed, salt));
    for (const double value : values) sketch.add(value);
    sketch.pack(cell.sketch);
  }
}

std::unique_ptr<UnitBuilder> make_point_builder(const UnitInputs& inputs) {
  return std::make_unique<PointBuilder>(inputs);
}

}  // namespace sketchcar
