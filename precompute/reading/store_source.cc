#include "precompute/reading/store_source.h"

#include <condition_variable>
#include <optional>
#include <shared_mutex>

#include "precompute/reading/metric_read.h"
#include "precompute/threads/worker_pool.h"
#include "promql/functions/group_sink.h"
#include "promql/model/time_text.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

bool is_aligned(const Grid& grid, Millis unit) {
  return grid.start % unit == 0 && (grid.count <= 1 || grid.step % unit == 0);
}

/// Whether `after` covers all of `span` that `before` did, and in the same forms.
bool still_covers(const Coverage& before, const Coverage& after, TimeRange span) {
  const auto keeps = [span](const TimeSet& was, const TimeSet& is) {
    return was.clipped(span).without(is).empty();
  };
  return before.layout == after.layout && keeps(before.samples, after.samples) &&
         std::ranges::equal(before.panes, after.panes, keeps);
}

std::string_view cause_of(TimeRange gap, const Metric& metric, const StreamTracker& stream,
                          Millis usable_until, bool has_upstream) {
  if (!stream.has_begun()) return ": none have arrived yet";
  if (gap.first > usable_until && has_upstream) return ": they may still be on their way";
  if (gap.last > usable_until && !has_upstream)
    return ": the query reaches past the newest data and ingest.tail_limit";
  if (gap.first < stream.watermark() - metric.plan.history)
    return ": that reaches back past storage.retention";
  return "";
}

/// What a table gives is counted against the queries' budget only once it has been read. So reads that may be
/// large take turns, about one for each core. They wait with no lock held, so that they delay no builder.
/// Not a std::counting_semaphore, as libstdc++'s can miss a release and sleep for ever.
class LargeReadTurn {
 public:
  static bool is_needed(const Table& table, const Grid& grid) {
    constexpr std::size_t kFewPoints = 1 << 18;
    const std::shared_lock lock(table.cells_mutex);
    return table.cells->rows() * grid.count > kFewPoints;
  }

  LargeReadTurn() {
    std::unique_lock lock(mutex_);
    has_turn_.wait(lock, [] { return readers_ <= Helpers::most(); });
    ++readers_;
  }
  LargeReadTurn(const LargeReadTurn&) = delete;
  LargeReadTurn& operator=(const LargeReadTurn&) = delete;
  ~LargeReadTurn() {
    const std::lock_guard lock(mutex_);
    --readers_;
    has_turn_.notify_one();
  }

 private:
  static inline std::mutex mutex_;
  static inline std::condition_variable has_turn_;
  static inline std::size_t readers_ = 0;
};

}  // namespace

StoreSource::StoreSource(const State& state, const Dialect& dialect, Cuts cuts, SliverPolicy slivers,
                         const Tail* tail)
    : state_(state),
      catalog_(state.current_catalog()),
      has_tables_(!catalog_->tables.empty() && dialect == catalog_->dialect),
      cuts_(cuts),
      slivers_(std::move(slivers)),
      tail_(tail) {}

Result<std::vector<const Metric*>> StoreSource::metrics_of(const Selector& selector) const {
  const std::optional<std::vector<std::string>> names = selector.metric_names();
  if (!names) return make_error(ErrorCode::kNotCovered, "{} does not name its metrics", to_promql(selector));
  std::vector<const Metric*> metrics;
  for (const std::string& name : *names) {
    metrics.push_back(catalog_->find(name));
    if (metrics.back() == nullptr) {
      return make_error(ErrorCode::kNotCovered, "no planned query reads {}, so it is not kept", name);
    }
  }
  return metrics;
}

Coverage StoreSource::coverage_of(const Metric& metric) const {
  Coverage coverage{usable_samples(metric), metric.layout};
  for (std::size_t level = 0; level < metric.panes.size(); ++level)
    coverage.panes.push_back(usable_panes(metric, level));
  return coverage;
}

Millis StoreSource::usable_until(const Metric& metric) const {
  if (tail_ != nullptr) {
    const auto found = tail_->complete_until.find(metric.name);
    return found != tail_->complete_until.end() ? found->second : kStartOfTime;
  }
  // Samples that may be unsent are excused only in a query that ends within the tail limit.
  const Millis answerable = state_.stream.answerable_until();
  return last_step_ > answerable ? state_.stream.settled_until() : answerable;
}

Millis StoreSource::usable_until(const Table& table) const {
  Millis until = kEndOfTime;
  for (const Metric* metric : table.metrics) {
    for (const Dependent& dependent : metric->dependents) {
      if (dependent.table == &table) until = std::min(until, usable_until(*metric) + dependent.nearest);
    }
  }
  return until;
}

TimeSet StoreSource::usable_samples(const Metric& metric) const {
  const Millis until = usable_until(metric);
  TimeSet samples = metric.held.clipped({kStartOfTime, until});
  if (tail_ != nullptr && until > kStartOfTime) samples.add({until + 1, tail_->fetched_until});
  return samples;
}

TimeSet StoreSource::usable_panes(const Metric& metric, std::size_t level) const {
  const TimeSet& built = metric.panes[level].built;
  if (tail_ == nullptr) return built;
  return built.clipped({kStartOfTime, floor_to(usable_until(metric), metric.layout->length(level))});
}

TimeSet StoreSource::readable(const Metric& metric, const SeriesRead& request) const {
  const Windows& windows = request.windows;
  const std::lock_guard lock(state_.mutex);
  TimeSet held = usable_samples(metric);
  if (panes_can_serve(metric.layout.get(), request.function)) {
    const Millis length = metric.layout->length(0);
    const bool is_exact = request.function.from_summary != nullptr && is_aligned(windows.ends, length) &&
                          windows.length % length == 0;
    if (is_exact || cuts_ == Cuts::kTry) held.add(usable_panes(metric, 0));
  }
  return held.moved(windows.dialect.reach(windows.length), 0);
}

TimeSet StoreSource::readable(const SeriesRead& request) {
  const auto metrics = metrics_of(request.selector);
  if (!metrics.ok()) return {};
  TimeSet ends(kAllTime);
  for (const Metric* metric : *metrics) ends = ends.intersection(readable(*metric, request));
  return ends;
}

Result<Doubt> StoreSource::read(const SeriesRead& request, Precision precision, RowSink& sink) {
  ASSIGN_OR_RETURN(const std::vector<const Metric*> metrics, metrics_of(request.selector));
  if (request.windows.ends.count == 0) return Doubt{};
  // Each metric numbers its own groups.
  const GroupSink* const groups = metrics.size() == 1 ? sink.by_group() : nullptr;
  for (const Metric* metric : metrics)
    RETURN_IF_ERROR(
        read(*metric, request, precision, groups != nullptr ? &groups->grouping() : nullptr, sink));
  return Doubt{};
}

Status StoreSource::read(const Metric& metric, const SeriesRead& request, Precision precision,
                         const Grouping* grouping, RowSink& sink) const {
  std::unique_lock lock(state_.mutex);
  const Coverage coverage = coverage_of(metric);
  const bool prefers_panes = metric.plan.prefers_panes;
  const std::uint64_t drops = metric.drops;
  const std::uint64_t gains = metric.gains;
  const bool reads_tail = tail_ != nullptr && request.windows.ends.end() > usable_until(metric) &&
                          tail_->complete_until.contains(metric.name);
  lock.unlock();
  RETURN_IF_ERROR(read_metric({metric, coverage, prefers_panes, request, precision, slivers_,
                               cuts_ == Cuts::kTry, grouping, reads_tail ? tail_ : nullptr},
                              sink));
  lock.lock();
  if (metric.drops == drops) return {};
  if (metric.gains == gains && still_covers(coverage, coverage_of(metric), request.windows.span())) return {};
  return make_error(ErrorCode::kNotCovered, "samples of {} were freed while they were being read",
                    metric.name);
}

std::vector<StoreSource::TableMatch> StoreSource::tables_for(const Expr& expr, const Grid& grid,
                                                             Precision precision) const {
  std::vector<TableMatch> matches;
  if (!has_tables_) return matches;
  const auto found = catalog_->tables_by_key.find(table_key(expr));
  if (found == catalog_->tables_by_key.end()) return matches;
  for (const Table* table : found->second) {
    if (!is_aligned(grid, table->plan.step)) continue;
    if (precision == Precision::kExact && !table->cells->is_exact()) continue;
    if (auto view = view_of(table->plan, expr)) matches.push_back({table, *std::move(view)});
  }
  const auto rank = [](const TableMatch& match) {
    return std::tuple(!match.table->is_preferred, !match.table->cells->is_exact(),
                      match.view.regrouping.has_value(), match.view.filters.size());
  };
  std::stable_sort(matches.begin(), matches.end(),
                   [&](const TableMatch& a, const TableMatch& b) { return rank(a) < rank(b); });
  return matches;
}

TimeSet StoreSource::tabulated(const Expr& expr, const Grid& grid, Precision precision) {
  const std::vector<TableMatch> matches = tables_for(expr, grid, precision);
  // One table serves each read, so the times are those of the one that has most.
  TimeSet best;
  const std::lock_guard lock(state_.mutex);
  for (const TableMatch& match : matches) {
    const Millis last = std::min(grid.end(), usable_until(*match.table));
    TimeSet times = match.table->progress.built.clipped({grid.start, last});
    if (times.total_length() > best.total_length()) best = std::move(times);
  }
  return best;
}

Result<Matrix> StoreSource::read_table(const Expr& expr, const Grid& grid, Precision precision) {
  Result<Matrix> result = Error{ErrorCode::kNotCovered, "no table holds these times"};
  for (const auto& [table, view] : tables_for(expr, grid, precision)) {
    std::optional<LargeReadTurn> turn;
    if (LargeReadTurn::is_needed(*table, grid)) turn.emplace();
    const std::shared_lock cells_lock(table->cells_mutex);
    std::unique_lock lock(state_.mutex);
    bool is_built = table->progress.built.contains(grid.span());
    if (!is_built) {
      std::size_t step = 0;
      while (step < grid.count && table->progress.built.contains({grid.at(step), grid.at(step)})) ++step;
      is_built = step == grid.count;
    }
    lock.unlock();
    if (!is_built) continue;
    result = table->cells->read(view, grid);
    if (result.ok() || result.error().code != ErrorCode::kInexact) break;
  }
  return result;
}

Error StoreSource::explain_gap(const SeriesRead& request) {
  const auto metrics = metrics_of(request.selector);
  if (!metrics.ok()) return metrics.error();
  for (const Metric* metric : *metrics) {
    const std::lock_guard lock(state_.mutex);
    if (metric->exclusion.applies()) {
      return make_error(ErrorCode::kNotCovered, "{} is not kept: {}", metric->name,
                        metric->exclusion.reason());
    }
    TimeSet gaps = TimeSet(request.windows.span()).without(usable_samples(*metric));
    if (panes_can_serve(metric->layout.get(), request.function)) gaps.remove(usable_panes(*metric, 0));
    if (gaps.empty()) continue;
    const TimeRange gap = gaps.ranges().front();
    return make_error(ErrorCode::kNotCovered, "the samples of {} from {} to {} are not held{}", metric->name,
                      format_rfc3339(gap.first), format_rfc3339(gap.last),
                      cause_of(gap, *metric, state_.stream, usable_until(*metric), tail_ != nullptr));
  }
  return make_error(ErrorCode::kNotCovered, "{} over {} needs samples that are no longer held",
                    request.function.name, to_promql(request.selector));
}

}  // namespace sketchcar
