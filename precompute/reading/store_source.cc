#include "precompute/reading/store_source.h"

#include <condition_variable>
#include <optional>
#include <shared_mutex>

#include "precompute/reading/gaps.h"
#include "precompute/reading/histogram_reader.h"
#include "precompute/tables/histogram_rows.h"
#include "precompute/threads/worker_pool.h"
#include "promql/functions/group_sink.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

bool is_aligned(const Grid& grid, Millis unit) {
  return grid.start % unit == 0 && (grid.count <= 1 || grid.step % unit == 0);
}

/// Its first histogram may have come since the query was planned.
Status check_floats(const MetricView& view) {
  return view.has_histograms
             ? make_error(ErrorCode::kUnsupported, "{} has just got native histograms", view.name)
             : Status();
}

bool has_label(const MetricView& view, std::string_view name) {
  bool has_any = std::ranges::any_of(
      view.tail, [name](const TailSamples& series) { return !series.labels->get(name).empty(); });
  for (const Part& part : view.parts) {
    part.layer->with_index(
        [&](const SeriesIndex& index) { index.for_each_pair(name, [&](std::uint32_t) { has_any = true; }); });
  }
  return has_any;
}

/// Since 3.5, Prometheus drops these wherever it drops the metric's name, whatever its flags.
Status check_labels(const MetricView& view, const Catalog& catalog, const Dialect& dialect) {
  if (!catalog.options.has_upstream || !dialect.since(3, 5)) return {};
  for (const std::string_view name : {"__type__", "__unit__"}) {
    if (has_label(view, name))
      return make_error(ErrorCode::kUnsupported, "{} has the label {}", view.name, name);
  }
  return {};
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

StoreSource::StoreSource(Catalog& catalog, const Dialect& dialect, Cuts cuts, const Tail* tail)
    : catalog_(catalog),
      plan_(catalog.current_plan()),
      has_tables_(!plan_->tables.empty() && dialect == plan_->dialect),
      cuts_(cuts),
      tail_(tail) {}

Millis StoreSource::usable_until(std::string_view name) const {
  if (tail_ != nullptr) return tail_->complete_until_of(name);
  // Samples that may be unsent are excused only in a query that ends within the tail limit.
  const Millis answerable = catalog_.stream.answerable_until();
  return last_step_ > answerable ? catalog_.stream.settled_until() : answerable;
}

Millis StoreSource::usable_until(const Table& table) const {
  Millis until = kEndOfTime;
  for (const auto& metric : table.metrics) {
    for (const Dependent& dependent : metric->dependents) {
      if (dependent.table == &table) until = std::min(until, usable_until(metric->name) + dependent.nearest);
    }
  }
  return until;
}

TimeSet StoreSource::usable_samples(std::string_view name, const Metric& metric) const {
  const Millis until = usable_until(name);
  TimeSet samples = metric.held.clipped({kStartOfTime, until});
  if (tail_ != nullptr && until > kStartOfTime) samples.add({until + 1, tail_->fetched_until});
  return samples;
}

TimeRange StoreSource::usable_panes(const Metric& metric) const {
  return {kStartOfTime,
          tail_ != nullptr ? floor_to(usable_until(metric.name), metric.layout->length(0)) : kEndOfTime};
}

TimeSet StoreSource::readable(const SeriesRead& request) {
  const Windows& windows = request.windows;
  std::optional<TimeSet> common;
  const std::lock_guard lock(catalog_.mutex);
  catalog_.for_each_matching(request.selector, [&](std::string_view name, const Metric& metric) {
    TimeSet held = usable_samples(name, metric);
    if (!metric.has_histograms && panes_can_serve(metric.layout.get(), request.function)) {
      const Millis length = metric.layout->length(0);
      const bool is_exact = request.function.from_summary != nullptr && is_aligned(windows.ends, length) &&
                            windows.length % length == 0;
      if (is_exact || cuts_ == Cuts::kTry) held.add(metric.pane_times().clipped(usable_panes(metric)));
    }
    common = common ? common->intersection(held) : std::move(held);
  });
  return common ? common->moved(windows.dialect.reach(windows.length), 0) : TimeSet(kAllTime);
}

MetricView StoreSource::view_of_metric(std::string_view name, const Metric& metric, TimeRange span) const {
  MetricView view{.name = std::string(name),
                  .coverage = {usable_samples(name, metric), metric.layout},
                  .parts = metric.parts_in(span.clipped({kStartOfTime, usable_until(name)})),
                  .interval = metric.interval(),
                  .prefers_panes = metric.plan && metric.plan->prefers_panes,
                  .has_histograms = metric.has_histograms};
  for (const Part& part : metric.panes) {
    TimeSet usable = part.visible.clipped(usable_panes(metric));
    if (usable.overlaps(span)) view.coverage.panes.push_back({part.layer, std::move(usable)});
  }
  return view;
}

std::vector<MetricView> StoreSource::views_for(const Selector& selector, TimeRange span) const {
  std::vector<MetricView> views;
  {
    const std::lock_guard lock(catalog_.mutex);
    catalog_.for_each_matching(selector, [&](std::string_view name, const Metric& metric) {
      views.push_back(view_of_metric(name, metric, span));
    });
  }
  if (tail_ != nullptr) add_tail(selector, span, views);
  return views;
}

// The views are in order of name. A metric that only the tail has so far is covered as all unknown ones are.
void StoreSource::add_tail(const Selector& selector, TimeRange span, std::vector<MetricView>& views) const {
  for (const auto& fetched : tail_->parts) {
    for (std::size_t i = 0; i < fetched->size(); ++i) {
      const Labels& labels = fetched->labels(i);
      if (!selector.matches(labels)) continue;
      const std::string_view name = labels.metric_name();
      auto view = std::ranges::lower_bound(views, name, {},
                                           [](const MetricView& one) { return std::string_view(one.name); });
      if (view == views.end() || view->name != name)
        view = views.insert(view, {std::string(name), views.front().coverage});
      const SampleSpan samples =
          fetched->samples(i).within(span.clipped({usable_until(name) + 1, kEndOfTime}));
      if (samples.empty()) continue;
      view->tail.push_back({&labels, samples});
      if (view->has_histograms || !is_component(labels)) continue;
      // Remote write may be leaving them out.
      view->has_histograms = true;
      const std::lock_guard lock(catalog_.mutex);
      if (Metric* const metric = catalog_.find_or_add(name)) catalog_.note_histograms(*metric);
    }
  }
}

Result<Doubt> StoreSource::read(const SeriesRead& request, Precision precision, RowSink& sink) {
  if (request.windows.ends.count == 0) return Doubt{};
  std::vector<MetricView> views = views_for(request.selector, request.windows.span());
  // Each metric numbers its own groups.
  const GroupSink* const groups = views.size() == 1 ? sink.by_group() : nullptr;
  const MetricRead read{request, precision, cuts_ == Cuts::kTry,
                        groups != nullptr ? &groups->grouping() : nullptr};
  for (MetricView& view : views) {
    RETURN_IF_ERROR(check_floats(view));
    RETURN_IF_ERROR(check_labels(view, catalog_, request.windows.dialect));
    RETURN_IF_ERROR(read_metric(std::move(view), read, sink));
  }
  return Doubt{};
}

bool StoreSource::has_histograms(const Selector& selector) {
  bool has_any = false;
  const std::lock_guard lock(catalog_.mutex);
  catalog_.for_each_matching(
      selector, [&](std::string_view, const Metric& metric) { has_any |= metric.has_histograms; });
  return has_any;
}

Error StoreSource::why_not_held(const Selector& selector, TimeRange range, const MetricView& view) const {
  if (const Status held = check_held(selector, range, nullptr); !held.ok()) return held.error();
  return make_error(ErrorCode::kNotCovered, "samples of {} were not held a moment ago", view.name);
}

Status StoreSource::read_mixed(const MixedRead& request, TakeMixed take) {
  for (MetricView& view : views_for(request.selector, request.windows.span())) {
    if (!view.coverage.has_samples_for(request.windows))
      return why_not_held(request.selector, request.windows.span(), view);
    RETURN_IF_ERROR(check_labels(view, catalog_, request.windows.dialect));
    RETURN_IF_ERROR(read_mixed_metric(
        std::move(view), request,
        {.may_be_unfinished = !catalog_.options.has_upstream, .is_awaited = cuts_ == Cuts::kTry}, take));
  }
  return {};
}

Status StoreSource::read_samples(const Selector& selector, TimeRange range, const TakeSamples& take) {
  SampleBuffer samples;
  for (MetricView& view : views_for(selector, range)) {
    RETURN_IF_ERROR(check_floats(view));
    if (!view.coverage.samples.contains(range)) return why_not_held(selector, range, view);
    const Selection selection(view.name, std::move(view.parts), selector, view.tail);
    for (std::size_t series = 0; series < selection.size(); ++series) {
      samples.clear();
      selection.read(series, range, samples);
      if (samples.size() > 0) RETURN_IF_ERROR(take(selection.labels(series), samples.span()));
    }
    RETURN_IF_ERROR(selection.check());
  }
  return {};
}

std::vector<StoreSource::TableMatch> StoreSource::tables_for(const Expr& expr, const Grid& grid,
                                                             Precision precision) const {
  std::vector<TableMatch> matches;
  if (!has_tables_ || expr.as<VectorSelector>()) return matches;
  const auto found = plan_->tables_by_key.find(table_key(expr));
  if (found == plan_->tables_by_key.end()) return matches;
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
  const std::lock_guard lock(catalog_.mutex);
  for (const TableMatch& match : matches) {
    const Millis last = std::min(grid.end(), usable_until(*match.table));
    TimeSet times = match.table->progress.built.clipped({grid.start, last});
    if (times.total_length() > best.total_length()) best = std::move(times);
  }
  return best;
}

Result<Matrix> StoreSource::read_table(const Expr& expr, const Grid& grid, Precision precision) {
  const auto read = [&](const TableCells& cells, const TableView& view) -> Result<Matrix> {
    if (cells.has_histograms()) return Error{ErrorCode::kNotCovered, "the table holds native histograms"};
    return cells.read(view, grid);
  };
  return read_best_table(expr, grid, precision, read);
}

Result<Matrix> StoreSource::read_histogram_table(const Expr& expr, const Grid& grid,
                                                 HistogramWorkspace& workspace) {
  const auto read = [&](const TableCells& cells, const TableView& view) -> Result<Matrix> {
    ASSIGN_OR_RETURN(const Matrix rows, cells.read({.filters = view.filters}, grid));
    Claim claim(&workspace.allowance);
    RETURN_IF_ERROR(claim.resize(bytes_of(rows)));
    return join_histograms(rows, view, workspace);
  };
  return read_best_table(expr, grid, Precision::kExact, read);
}

Result<Matrix> StoreSource::read_best_table(const Expr& expr, const Grid& grid, Precision precision,
                                            ReadCells read) {
  Result<Matrix> result = Error{ErrorCode::kNotCovered, "no table holds these times"};
  for (const auto& [table, view] : tables_for(expr, grid, precision)) {
    std::optional<LargeReadTurn> turn;
    if (LargeReadTurn::is_needed(*table, grid)) turn.emplace();
    const std::shared_lock cells_lock(table->cells_mutex);
    std::unique_lock lock(catalog_.mutex);
    bool is_built = table->progress.built.contains(grid.span());
    if (!is_built) {
      std::size_t step = 0;
      while (step < grid.count && table->progress.built.contains({grid.at(step), grid.at(step)})) ++step;
      is_built = step == grid.count;
    }
    lock.unlock();
    if (!is_built) continue;
    result = read(*table->cells, view);
    if (result.ok() || result.error().code != ErrorCode::kInexact) break;
  }
  return result;
}

Status StoreSource::check_held(const Selector& selector, TimeRange span,
                               const WindowFunction* function) const {
  Status status;
  const std::lock_guard lock(catalog_.mutex);
  catalog_.for_each_matching(selector, [&](std::string_view name, const Metric& metric) {
    if (!status.ok()) return;
    TimeSet gaps = TimeSet(span).without(usable_samples(name, metric));
    if (function != nullptr && panes_can_serve(metric.layout.get(), *function))
      gaps.remove(metric.pane_times().clipped(usable_panes(metric)));
    if (!gaps.empty())
      status = describe_gap(catalog_, name, metric, gaps.ranges().front(), usable_until(name));
  });
  return status;
}

Error StoreSource::explain_gap(const SeriesRead& request) {
  if (const Status held = check_held(request.selector, request.windows.span(), &request.function); !held.ok())
    return held.error();
  return make_error(ErrorCode::kNotCovered, "{} over {} needs samples that are no longer held",
                    request.function.name, to_promql(request.selector));
}

}  // namespace sketchcar
