#include "promql/functions/native/mixed_windows.h"

#include <absl/container/flat_hash_map.h>

#include "promql/functions/native/group_sums.h"
#include "promql/functions/window/extrapolation.h"
#include "promql/functions/window/walk.h"

namespace sketchcar {
namespace {

/// What a function does with the histograms in its window.
enum class Rule {
  kIgnore,
  kCount,
  kPick,
  kRate,
  kIncrease,
  kDelta,
  kIrate,
  kIdelta,
  kSum,
  kMean,
  kResets,
  kChanges
};

Rule rule_of(const WindowFunction& function) {
  constexpr std::pair<std::string_view, Rule> kRules[] = {
      {"rate", Rule::kRate},          {"increase", Rule::kIncrease}, {"delta", Rule::kDelta},
      {"irate", Rule::kIrate},        {"idelta", Rule::kIdelta},     {"sum_over_time", Rule::kSum},
      {"avg_over_time", Rule::kMean}, {"resets", Rule::kResets},     {"changes", Rule::kChanges},
      {"timestamp", Rule::kCount}};
  for (const auto& [name, rule] : kRules) {
    if (name == function.name) return rule;
  }
  if (function.interval_rule == IntervalRule::kIgnoresValues) return Rule::kCount;
  return function.keeps_metric_name ? Rule::kPick : Rule::kIgnore;
}

/// One function over the open stretch of one series.
class MixedWindows {
 public:
  MixedWindows(const WindowFunction& function, const MixedSeries& series, const Labels& labels,
               const Windows& windows, const HistogramUse& use, HistogramWorkspace& workspace)
      : function_(function),
        rule_(rule_of(function)),
        series_(series),
        samples_(series.samples),
        labels_(labels),
        name_(labels.metric_name()),
        windows_(windows),
        use_(use),
        workspace_(workspace),
        pool_(*workspace.pool) {}

  /// `first_step` is the place of the windows among all the row's.
  void fill(std::size_t first_step, std::span<double> out) {
    if (rule_ == Rule::kCount || std::ranges::none_of(samples_.values, is_histogram))
      return function_.over_samples(samples_, windows_, out);
    if (rule_ == Rule::kPick) return pick(out);
    // Windows with floats alone are the plain function's.
    SampleBuffer floats;
    std::vector<std::uint32_t> floats_before{0};
    for (std::size_t i = 0; i < samples_.size(); ++i) {
      if (!is_histogram(samples_.values[i])) floats.push_back(samples_[i]);
      floats_before.push_back(static_cast<std::uint32_t>(floats.size()));
    }
    function_.over_samples(floats.span(), windows_, out);
    PlacedWindows placed;
    placed.place(windows_, samples_.times);
    for (std::size_t step = 0; step < windows_.ends.count; ++step) {
      if (const std::size_t added = add_plain_rates(placed, step, first_step); added > 0) {
        step += added - 1;
        continue;
      }
      const Extent extent{placed.from()[step], placed.to()[step]};
      const std::size_t float_count = floats_before[extent.to] - floats_before[extent.from];
      if (extent.size() > float_count) out[step] = of_window(extent, step, float_count > 0, out[step]);
    }
  }

 private:
  void load(std::size_t index, Histogram& out) const { series_.load(index, use_.needs_buckets, out); }

  /// Gives the sums the run of windows from `step` on that lie before the next break, and returns how many.
  /// Each number of such a rate is that of a plain counter, so they are done column by column.
  std::size_t add_plain_rates(const PlacedWindows& placed, std::size_t step, std::size_t first_step) {
    if (use_.sums == nullptr || series_.columns.empty() || (rule_ != Rule::kRate && rule_ != Rule::kIncrease))
      return 0;
    const std::uint32_t from = placed.from()[step];
    const auto next_break = std::ranges::upper_bound(series_.breaks, from);
    const std::size_t end = next_break != series_.breaks.end() ? *next_break : samples_.size();
    if (placed.to()[step] > end || placed.to()[step] < from + 2 || !is_histogram(samples_.values[from]))
      return 0;
    load(end - 1, current_);
    if (current_.is_gauge || current_.has_buckets_within_zero()) return 0;
    const double* const counts = series_.columns.front().values;
    factors_.clear();
    for (std::size_t at = step; at < windows_.ends.count; ++at) {
      const Extent extent{placed.from()[at], placed.to()[at]};
      if (extent.to > end || extent.size() < 2) break;
      factors_.push_back(
          factor(extent, at, counts[extent.from], counts[extent.to - 1] - counts[extent.from]));
    }
    use_.sums->add_rates(labels_.without_name(),
                         {current_, series_.columns, use_.needs_buckets, first_step + step,
                          placed.from().subspan(step, factors_.size()), &placed.to()[step], factors_.data()});
    return factors_.size();
  }

  double factor(Extent extent, std::size_t step, double first_count, double rise) const {
    const Extrapolation extrapolation(rule_ == Rule::kRate, windows_);
    const std::vector<std::uint32_t>& skipped = series_.skipped_before;
    const std::size_t count =
        extent.size() + (skipped.empty() ? 0 : skipped[extent.to - 1] - skipped[extent.from]);
    const Spacing spacing =
        spacing_of(samples_.times[extent.from], samples_.times[extent.to - 1], count, windows_, step);
    const bool starts_at_zero =
        rule_ != Rule::kDelta && windows_.dialect.since(3, 6) && rise > 0 && first_count >= 0;
    return starts_at_zero ? extrapolation.factor(spacing, first_count / rise) : extrapolation.factor(spacing);
  }

  void pick(std::span<double> out) {
    std::vector<double> numbered(samples_.values.begin(), samples_.values.end());
    for (std::size_t i = 0; i < numbered.size(); ++i) {
      if (is_histogram(numbered[i])) numbered[i] = stand_in(i);
    }
    function_.over_samples({samples_.times, numbered}, windows_, out);
    std::size_t loaded = samples_.size();
    double kept = 0;
    for (double& value : out) {
      if (!is_histogram(value)) continue;
      if (stand_in_number(value) != loaded) {
        load(loaded = stand_in_number(value), pool_.draft());
        kept = pool_.keep();
      }
      value = kept;
    }
  }

  /// For a window that has a histogram.
  double of_window(Extent extent, std::size_t step, bool has_floats, double of_floats) {
    switch (rule_) {
      case Rule::kIgnore:
        if (has_floats) {
          workspace_.notes.inform(fmt::format(
              "ignored histograms in a range containing both floats and histograms for metric name {:?}",
              name_));
        }
        return of_floats;
      case Rule::kResets:
      case Rule::kChanges: return count_differences(extent, has_floats);
      case Rule::kIrate:
      case Rule::kIdelta: return extent.size() < 2 ? absent_value() : last_change(extent.to - 1, of_floats);
      default: break;
    }
    if (has_floats) return mixed_up();
    if (rule_ == Rule::kSum || rule_ == Rule::kMean) return total(extent);
    return extent.size() < 2 ? absent_value() : change(extent, step);
  }

  double mixed_up() {
    workspace_.notes.warn(
        fmt::format("encountered a mix of histograms and floats for metric name {:?}", name_));
    return absent_value();
  }

  void check_kind(const Histogram& histogram, bool wants_counter) {
    if (histogram.is_gauge != wants_counter || std::exchange(has_warned_of_kind_, true)) return;
    workspace_.notes.warn(fmt::format("this native histogram metric is not a {}: {:?}",
                                      wants_counter ? "counter" : "gauge", name_));
  }

  /// Those between two samples of the window.
  std::span<const std::uint32_t> breaks_in(Extent extent) const {
    const auto first = std::ranges::upper_bound(series_.breaks, extent.from);
    return {first, std::lower_bound(first, series_.breaks.end(), extent.to)};
  }

  bool is_reset_at(std::size_t index) {
    const auto [known, is_new] = resets_.try_emplace(index);
    if (is_new) {
      series_.load(index - 1, /*with_buckets=*/true, previous_);
      series_.load(index, /*with_buckets=*/true, current_);
      known->second = workspace_.is_reset(previous_, current_);
    }
    return known->second;
  }

  double keep_as_change(Histogram& result) {
    result.is_gauge = result.is_compact = true;
    result.may_follow_reset = false;
    result.may_be_negative =
        result.may_be_negative || first_.may_be_negative || rule_ == Rule::kDelta || rule_ == Rule::kIdelta;
    result.terms = 1;
    return pool_.keep();
  }

  double change(Extent extent, std::size_t step) {
    const bool is_counter = rule_ != Rule::kDelta;
    Histogram& result = pool_.draft();
    load(extent.from, first_);
    load(extent.to - 1, result);
    if (!is_counter && !workspace_.can_add(result, first_, {"subtraction", name_})) return absent_value();
    check_kind(first_, is_counter);
    check_kind(result, is_counter);
    const double first_count = first_.count;
    std::span<const std::uint32_t> breaks = is_counter ? breaks_in(extent) : std::span<const std::uint32_t>();
    if (!breaks.empty() && breaks[0] == extent.from + 1 && is_reset_at(breaks[0])) {
      // The first sample would be taken off and added back, and its layout would only do harm.
      load(breaks[0], current_);
      first_ = {.schema = current_.schema, .custom_bounds = current_.custom_bounds};
      check_kind(current_, true);
      breaks = breaks.subspan(1);
    }
    int schema = std::min(first_.schema, result.schema);
    for (const std::uint32_t index : breaks) {
      load(index, current_);
      check_kind(current_, true);
      if (current_.is_custom() != first_.is_custom() && !workspace_.can_add(first_, current_, {{}, name_}))
        return absent_value();
      schema = std::min(schema, current_.schema);
    }
    if (!workspace_.can_add(result, first_, {"subtraction", name_})) return absent_value();
    result.coarsen(schema);
    result.add(first_, -1);
    for (const std::uint32_t index : breaks) {
      if (!is_reset_at(index)) continue;
      load(index - 1, previous_);
      if (!workspace_.can_add(result, previous_, {"addition", name_})) return absent_value();
      result.add(previous_);
    }
    result.multiply(factor(extent, step, first_count, result.count));
    return keep_as_change(result);
  }

  double last_change(std::size_t last, double of_floats) {
    const int histograms =
        int{is_histogram(samples_.values[last - 1])} + int{is_histogram(samples_.values[last])};
    if (histograms < 2) return histograms == 0 ? of_floats : mixed_up();
    const bool is_counter = rule_ == Rule::kIrate;
    Histogram& result = pool_.draft();
    load(last - 1, first_);
    load(last, result);
    check_kind(first_, is_counter);
    check_kind(result, is_counter);
    if (!is_counter || breaks_in({last - 1, last + 1}).empty() || !is_reset_at(last)) {
      if (!workspace_.can_add(result, first_, {"subtraction", name_})) return absent_value();
      result.add(first_, -1);
    }
    if (is_counter) result.divide(to_seconds(samples_.times[last] - samples_.times[last - 1]));
    return keep_as_change(result);
  }

  double total(Extent extent) {
    Histogram& result = pool_.draft();
    load(extent.from, result);
    for (std::size_t index = extent.from + 1; index < extent.to; ++index) {
      load(index, current_);
      if (!workspace_.add(result, current_, {"aggregation", name_})) return absent_value();
      result.is_compact = result.is_compact && current_.is_compact;
    }
    if (rule_ == Rule::kMean) workspace_.take_mean(result, extent.size());
    return pool_.keep();
  }

  double count_differences(Extent extent, bool has_floats) {
    const auto differs = [&](std::size_t index) {
      const double before = samples_.values[index - 1];
      const double after = samples_.values[index];
      if (is_histogram(before) != is_histogram(after)) return true;
      if (rule_ == Rule::kResets) return is_histogram(after) ? is_reset_at(index) : after < before;
      if (!is_histogram(after)) return after != before && !(std::isnan(after) && std::isnan(before));
      load(index - 1, previous_);
      load(index, current_);
      return !workspace_.are_equal(previous_, current_);
    };
    if (rule_ == Rule::kResets && !has_floats)
      return static_cast<double>(std::ranges::count_if(breaks_in(extent), differs));
    if (differences_.empty()) {
      differences_.push_back(0);
      for (std::size_t index = 1; index < samples_.size(); ++index)
        differences_.push_back(differences_.back() + (differs(index) ? 1 : 0));
    }
    return differences_[extent.to - 1] - differences_[extent.from];
  }

  const WindowFunction& function_;
  const Rule rule_;
  const MixedSeries& series_;
  const SampleSpan samples_;
  const Labels& labels_;
  const std::string_view name_;
  const Windows& windows_;
  const HistogramUse& use_;
  HistogramWorkspace& workspace_;
  HistogramPool& pool_;
  Histogram first_;
  Histogram previous_;
  Histogram current_;
  absl::flat_hash_map<std::size_t, bool> resets_;  // By break.
  std::vector<double> factors_;
  std::vector<double> differences_;  // Up to each sample.
  bool has_warned_of_kind_ = false;
};

}  // namespace

bool gives_histograms(const WindowFunction& function) {
  const Rule rule = rule_of(function);
  return rule >= Rule::kPick && rule <= Rule::kMean;
}

bool ignores_values(const WindowFunction& function) { return rule_of(function) == Rule::kCount; }

bool minds_resets(const WindowFunction& function) {
  const Rule rule = rule_of(function);
  return rule == Rule::kRate || rule == Rule::kIncrease || rule == Rule::kIrate || rule == Rule::kResets;
}

bool compares_samples(const WindowFunction& function) {
  const Rule rule = rule_of(function);
  return rule >= Rule::kRate && rule != Rule::kSum && rule != Rule::kMean;
}

MixedSeries::Needs needs_of(const WindowFunction& function, const HistogramUse& use,
                            const HistogramWorkspace& workspace) {
  const Rule rule = rule_of(function);
  return {.has_stale_markers = function.reads_stale_markers,
          .has_counts = rule != Rule::kCount && rule != Rule::kIgnore,
          .has_buckets = use.needs_buckets && rule != Rule::kResets,
          .has_falls = minds_resets(function) || workspace.minds_conflicts(),
          .has_only_ends = rule == Rule::kRate || rule == Rule::kIncrease || rule == Rule::kResets};
}

void over_mixed(const WindowFunction& function, const MixedSeries& series, const Labels& labels,
                const Windows& windows, std::size_t first_step, const HistogramUse& use,
                HistogramWorkspace& workspace, std::span<double> out) {
  MixedWindows(function, series, labels, windows, use, workspace).fill(first_step, out);
}

}  // namespace sketchcar
