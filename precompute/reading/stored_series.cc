#include "precompute/reading/stored_series.h"

#include <numeric>

#include "precompute/chunks/sample_runs.h"
#include "promql/functions/statistics.h"
#include "promql/functions/window/scans.h"

namespace sketchcar {
namespace {

using Kind = Component::Kind;

/// A shorter run has too few whole chunks for their summaries to pay.
constexpr std::size_t kLeastSkipped = 1024;

std::optional<HistogramColumn::Role> role_of(Kind kind) {
  using Role = HistogramColumn::Role;
  switch (kind) {
    case Kind::kCount: return Role::kCount;
    case Kind::kNegative: return Role::kNegative;
    case Kind::kPositive: return Role::kPositive;
    case Kind::kSum: return Role::kSum;
    case Kind::kZeroCount: return Role::kZeroCount;
    default: return std::nullopt;
  }
}

bool is_whole(Marker marker, std::int64_t components) {
  return components > 0 && std::cmp_equal(marker.components, components) && marker.has_known_schema();
}

/// Nothing for a float.
std::optional<std::pair<int, bool>> kind_of(double value) {
  const Marker marker = Marker::of(value);
  return is_histogram(value) ? std::optional(std::pair(marker.schema, marker.is_gauge)) : std::nullopt;
}

}  // namespace

std::size_t StoredSeries::read_own(const SeriesPlaces& places, const Windows& windows, Needs needs) {
  constexpr std::size_t kScratchColumns = 8;
  places_ = &places;
  own_.clear();
  const TimeRange range = windows.span();
  if (selection_.read(places.own.value(), range, own_) && !needs.has_stale_markers) drop_stale_markers(own_);
  for (double& value : std::span(own_.values(), own_.size())) {
    if (std::isnan(value) && !is_stale(value) && !is_histogram(value)) value = kNotANumber;
  }
  samples = own_.span();
  breaks.clear();
  skipped_before.clear();
  ranges_.clear();
  if (!samples.empty()) ranges_.push_back({samples.times.front(), samples.times.back()});
  const std::size_t own_bytes = samples.size() * kScratchColumns * sizeof(double);
  if (needs.has_only_ends && samples.size() > kLeastSkipped) skip_quiet_runs(windows);
  return own_bytes + places.components.size() * samples.size() * sizeof(double);
}

void StoredSeries::skip_quiet_runs(const Windows& windows) {
  std::vector<std::size_t> edges;
  for (std::size_t step = 0; step < windows.ends.count; ++step) {
    const TimeRange window = windows.slice(step, 1).span();
    for (const Millis time : {window.first, window.last + 1})
      edges.push_back(std::ranges::lower_bound(samples.times, time) - samples.times.begin());
  }
  std::ranges::sort(edges);
  std::vector<Run> quiet;
  for (std::size_t i = 1; i < edges.size(); ++i) find_quiet_runs({edges[i - 1], edges[i]}, quiet);
  if (quiet.empty()) return;

  // The first and the last sample of each run stay.
  std::size_t kept = 0;
  std::size_t next = 0;
  ranges_.clear();
  const auto keep_until = [&](std::size_t end) {
    ranges_.push_back({own_.times()[next], own_.times()[end - 1]});
    for (; next < end; ++next, ++kept) {
      own_.times()[kept] = own_.times()[next];
      own_.values()[kept] = own_.values()[next];
      skipped_before.push_back(static_cast<std::uint32_t>(next - kept));
    }
  };
  for (const Run run : quiet) {
    keep_until(run.from + 1);
    next = run.to - 1;
  }
  keep_until(samples.size());
  samples = samples.slice(0, kept);
}

void StoredSeries::find_quiet_runs(Run run, std::vector<Run>& quiet) {
  if (run.to - run.from < kLeastSkipped) return;
  if (is_quiet(samples.slice(run.from, run.to - run.from))) return quiet.push_back(run);
  const std::size_t middle = std::midpoint(run.from, run.to);
  find_quiet_runs({run.from, middle}, quiet);
  find_quiet_runs({middle, run.to}, quiet);
}

bool StoredSeries::is_quiet(SampleSpan run) {
  std::uint64_t unseen = 0;
  for (const double value : run.values) {
    if (!is_histogram(value) || kind_of(value) != kind_of(run.values.front())) return false;
    unseen += Marker::of(value).components;
  }
  for (const auto& [component, series] : places_->components) {
    WindowSummary summary;
    selection_.summarise(series, {run.times.front(), run.times.back()}, kCounterPart | kEndsPart, summary,
                         summarised_);
    unseen -= summary.count;
    if (summary.count == 0 || component.kind == Kind::kSum) continue;
    const bool has_all_rest =
        summary.count <= run.size() && summary.first.time == run.times[run.size() - summary.count];
    const bool holds = role_of(component.kind) ? summary.resets == 0 && summary.first.value >= 0
                                               : summary.changes == 0 && summary.count == run.size();
    if (!has_all_rest || !holds) return false;
  }
  return unseen == 0;
}

Status StoredSeries::read_components(Needs needs) {
  if (!needs.has_counts || std::ranges::none_of(samples.values, is_histogram)) return {};
  values_.clear();
  values_.resize(places_->components.size() * samples.size());
  read_layouts();
  // A reset across a change of layout may show only in a sum of buckets.
  needs.has_buckets = needs.has_buckets || (needs.has_falls && !breaks.empty());
  for (const auto& [component, series] : places_->components) {
    if (const auto role = role_of(component.kind)) read_counts({*role, component.index}, series, needs);
  }
  std::ranges::sort(breaks);
  breaks.erase(std::unique(breaks.begin(), breaks.end()), breaks.end());
  return check();
}

void StoredSeries::load(std::size_t index, bool with_buckets, Histogram& out) const {
  const Marker marker = Marker::of(samples.values[index]);
  read_columns(columns, index, with_buckets, out);
  out.schema = marker.schema;
  out.is_gauge = marker.is_gauge;
  out.is_compact = out.is_scaled = out.may_be_negative = false;
  out.may_follow_reset = !marker.is_gauge && std::ranges::binary_search(breaks, index);
  out.terms = 1;
  out.zero_threshold = zero_thresholds_ != nullptr ? zero_thresholds_[index] : 0;
  out.custom_bounds.clear();
  for (const double* const bounds : bounds_) {
    if (!is_absent(bounds[index])) out.custom_bounds.push_back(bounds[index]);
  }
}

void StoredSeries::read_layouts() {
  columns.clear();
  bounds_.clear();
  zero_thresholds_ = nullptr;
  next_column_ = values_.data();
  found_changes_.assign(samples.size() + 1, 0);

  for (std::uint32_t i = 1; i < samples.size(); ++i) {
    if (kind_of(samples.values[i]) != kind_of(samples.values[i - 1])) breaks.push_back(i);
  }
  for (const auto& [component, series] : places_->components) {
    const bool is_bound = component.kind == Kind::kBound;
    if ((!is_bound && component.kind != Kind::kZeroThreshold) || !start_column(series)) continue;
    const double* const values = spread(is_bound ? absent_value() : 0);
    is_bound ? bounds_.push_back(values) : void(zero_thresholds_ = values);
    for (std::uint32_t i = 1; i < samples.size(); ++i) {
      if (std::bit_cast<std::uint64_t>(values[i]) != std::bit_cast<std::uint64_t>(values[i - 1]))
        breaks.push_back(i);
    }
  }
}

void StoredSeries::read_counts(HistogramColumn column, std::size_t series, Needs needs) {
  if (!start_column(series)) return;
  const bool minds_falls = needs.has_falls && column.role != HistogramColumn::Role::kSum;
  if (column.is_bucket() && !needs.has_buckets && has_all_rest() && (!minds_falls || never_falls()))
    return count_found(samples.size() - scratch_.size(), samples.size());
  column.values = spread(0);
  columns.push_back(column);
  if (minds_falls) find_falls({column.values, samples.size()}, breaks);
}

bool StoredSeries::start_column(std::size_t series) {
  scratch_.start_series();
  for (const TimeRange range : ranges_) selection_.read_sharing(series, range, scratch_);
  scratch_.finish_series(false);
  return scratch_.size() > 0;
}

bool StoredSeries::has_all_rest() {
  if (scratch_.size() >= samples.size()) return scratch_.size() == samples.size();
  const std::optional<BrokenLine> line = scratch_.line();
  const Millis first = line ? static_cast<Millis>(line->pieces.front().level) : scratch_.times().front();
  return first == samples.times[samples.size() - scratch_.size()];
}

bool StoredSeries::never_falls() {
  return !scratch_.may_fall_in_a_chunk() && scratch_.decode_at(&SeriesColumns::kLastIndex).never_falls;
}

void StoredSeries::count_found(std::size_t from, std::size_t to) {
  ++found_changes_[from];
  --found_changes_[to];
}

const double* StoredSeries::spread(double missing) {
  double* const out = std::exchange(next_column_, next_column_ + samples.size());
  if (has_all_rest()) {
    const std::span<const double> values = scratch_.decode().values;
    std::copy(values.begin(), values.end(), std::fill_n(out, samples.size() - values.size(), missing));
    count_found(samples.size() - values.size(), samples.size());
    return out;
  }
  std::fill_n(out, samples.size(), missing);
  scratch_.times();
  const SampleSpan column = scratch_.decode();
  for (std::size_t i = 0, at = 0; i < column.size();) {
    at = std::lower_bound(samples.times.begin() + static_cast<std::ptrdiff_t>(at), samples.times.end(),
                          column.times[i]) -
         samples.times.begin();
    const std::size_t from = at;
    for (; i < column.size() && samples.times[at] == column.times[i]; ++i, ++at) out[at] = column.values[i];
    count_found(from, at);
    i += at == from ? 1 : 0;
  }
  return out;
}

Status StoredSeries::check() {
  constexpr int kWidest = 1 << 14;
  for (auto first = columns.begin(), column = first; column != columns.end(); ++column) {
    if (column->role != first->role) first = column;
    if (column->index - first->index > kWidest)
      return make_error(ErrorCode::kTooLarge, "the buckets of a histogram of {} span more than {}", metric_,
                        kWidest);
  }
  std::int64_t found = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    found += found_changes_[i];
    if (!is_histogram(samples.values[i]) || is_whole(Marker::of(samples.values[i]), found)) continue;
    if (!may_be_unfinished_ || i + 1 < samples.size())
      return make_error(ErrorCode::kNotCovered, "a histogram of {} is not held whole", metric_);
    samples = samples.slice(0, i);
    std::erase(breaks, i);
  }
  return {};
}

}  // namespace sketchcar
