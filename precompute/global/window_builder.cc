// The units of a stream of tumbling windows, summed up from samples.

#include <cmath>

#include "precompute/global/unit_builder.h"
#include "precompute/index/selection.h"
#include "precompute/leaves.h"
#include "precompute/panes/pane_layout.h"
#include "precompute/sketches/count_min.h"
#include "precompute/sketches/count_sketch.h"
#include "precompute/sketches/hyperloglog.h"
#include "promql/functions/group_index.h"

namespace sketchcar {
namespace {

/// Order means nothing between series, so only the parts that ignore it are of use.
void merge_series(Pane& group, const Pane& series) {
  const Millis latest = group.summary.count > 0 ? std::max(group.summary.last.time, series.summary.last.time)
                                                : series.summary.last.time;
  group.summary.append(series.summary, kSumPart | kExtremesPart);
  group.summary.last = {latest, 0};
  group.summary.stale_time = kStartOfTime;
  group.is_plain &= series.is_plain;
}

std::optional<StreamProfile> profile_of(std::span<const WeightedKey> keys) {
  if (keys.empty()) return std::nullopt;
  StreamProfile profile{.groups = static_cast<double>(keys.size()), .smallest = keys[0].weight};
  for (const auto& [key, weight] : keys) {
    profile.l1 += std::abs(weight);
    profile.l2 = std::hypot(profile.l2, weight);
    profile.smallest = std::min(profile.smallest, weight);
  }
  return std::isfinite(profile.l1) ? std::optional(profile) : std::nullopt;
}

std::string packed_sketch(std::span<const WeightedKey> keys, const SketchParams& params) {
  std::string packed;
  const auto weigh = [&](FrequencySketch&& sketch) {
    sketch.add(keys);
    sketch.pack(packed);
  };
  if (params.family == Family::kCountMin) weigh(CountMin(params));
  if (params.family == Family::kCountSketch) weigh(CountSketch(params));
  if (params.family == Family::kHll) {
    HyperLogLog sketch(params);
    for (const WeightedKey& key : keys) sketch.add(key.key);
    sketch.pack(packed);
  }
  return packed;
}

class WindowBuilder final : public UnitBuilder {
 public:
  explicit WindowBuilder(const UnitInputs& inputs)
      : inputs_(inputs),
        stream_(inputs.stream),
        leaf_(leaves_of(*stream_.expr, stream_.length, inputs.dialect).front()) {}

  std::size_t batch_size() const override { return 1; }

  TimeSet buildable(const Grid& units) override {
    TimeSet times;
    for (std::size_t step = 0; step < units.count; ++step) {
      if (is_covered(units.at(step))) times.add({units.at(step), units.at(step) + units.step - 1});
    }
    return times;
  }

  Result<std::vector<Unit>> build(const Grid& times) override {
    std::vector<Unit> units;
    for (std::size_t step = 0; step < times.count; ++step) {
      Unit& unit = units.emplace_back(times.at(step));
      RETURN_IF_ERROR(stream_.kind == StreamKind::kSeriesWindows ? fill_by_series(unit)
                                                                 : fill_by_group(unit));
    }
    return units;
  }

 private:
  TimeRange window_ending(Millis time) const { return {time - stream_.length + 1, time}; }

  /// Requires Catalog::mutex.
  const Metric* metric_covering(Millis time) const {
    const Catalog& catalog = inputs_.catalog;
    const Metric* const metric = catalog.find(leaf_.selector->metric_names().value().front());
    const TimeRange so_far = window_ending(time).clipped({kStartOfTime, catalog.stream.answerable_until()});
    return metric != nullptr && !metric->has_histograms && catalog.covered(*metric).contains(so_far)
               ? metric
               : nullptr;
  }

  bool is_covered(Millis time) const {
    const std::lock_guard lock(inputs_.catalog.mutex);
    return metric_covering(time) != nullptr;
  }

  template <typename Visitor>
  Status each_series(Millis time, SummaryParts parts, Visitor visit) const {
    std::unique_lock lock(inputs_.catalog.mutex);
    const Metric* const metric = metric_covering(time);
    if (metric == nullptr) return Error{ErrorCode::kNotCovered, "the samples of a window have gone"};
    MetricParts held{metric->name, metric->parts_in(window_ending(time))};
    lock.unlock();
    const Selection selection(held.name, std::move(held.parts), inputs_.local_part(*leaf_.selector));
    SampleBuffer samples;
    for (std::size_t series = 0; series < selection.size(); ++series) {
      samples.clear();
      selection.read(series, window_ending(time), samples);
      if (samples.size() == 0) continue;
      const Labels labels = inputs_.with_external_labels(selection.labels(series));
      if (!leaf_.selector->matches(labels)) continue;
      inputs_.origins.note(labels);
      const std::span<const double> values = samples.span().values;
      visit(labels, Pane{WindowSummary::of(samples.span(), parts), are_plain(values)}, values);
    }
    return selection.check();
  }

  Status fill_by_series(Unit& unit) const {
    return each_series(unit.time, stream_.parts,
                       [&](const Labels& labels, const Pane& pane, std::span<const double> values) {
                         Cell& cell =
                             unit.cells.emplace_back(labels, Cell::of_pane(pane, stream_.parts)).second;
                         add_quantile_sketch(cell, values, stream_.sketch,
                                             labels.hash() + static_cast<std::uint64_t>(unit.time));
                       });
  }

  Status fill_by_group(Unit& unit) const {
    const bool is_sketch = stream_.kind == StreamKind::kSketchWindows;
    const ExprPtr expr = is_sketch ? stream_.expr : keeping_apart(stream_.expr, inputs_.external_names());
    const Grouping& grouping = innermost_aggregate(*expr)->grouping;
    RowIndex groups;
    std::vector<Pane> panes;
    const Status read = each_series(unit.time, stream_.parts | kSumPart,
                                    [&](const Labels& labels, const Pane& pane, std::span<const double>) {
                                      if (pane.summary.count == 0) return;
                                      const std::size_t group =
                                          groups.find_or_add(group_labels(labels.without_name(), grouping));
                                      panes.resize(groups.size());
                                      merge_series(panes[group], pane);
                                    });
    RETURN_IF_ERROR(read);

    std::vector<WeightedKey> keys;
    Pane all;
    for (std::size_t group = 0; group < panes.size(); ++group) {
      keys.push_back({groups.labels(group).hash(), weight_of(panes[group].summary)});
      merge_series(all, panes[group]);
      if (stream_.sketch.family == Family::kHll) continue;
      unit.cells.emplace_back(groups.labels(group),
                              is_sketch ? Cell::of_value() : Cell::of_pane(panes[group], stream_.parts));
    }
    unit.profile = profile_of(keys);
    if (is_sketch && !keys.empty()) {
      all.summary.count = keys.size();
      unit.cells.emplace_back(sketch_row(), Cell::of_pane(all, 0)).second.sketch =
          packed_sketch(keys, stream_.sketch);
    }
    return {};
  }

  double weight_of(const WindowSummary& summary) const {
    if (leaf_.function->name != "sum_over_time") return static_cast<double>(summary.count);
    return summary.specials == 0 ? summary.sum.value() : std::nan("");
  }

  const UnitInputs inputs_;
  const StreamPlan& stream_;
  const Leaf leaf_;
};

}  // namespace

std::unique_ptr<UnitBuilder> make_window_builder(const UnitInputs& inputs) {
  return std::make_unique<WindowBuilder>(inputs);
}

}  // namespace sketchcar
