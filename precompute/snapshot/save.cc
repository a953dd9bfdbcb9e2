#include <shared_mutex>

#include "precompute/files/message.h"
#include "precompute/snapshot/schema.h"
#include "precompute/snapshot/snapshot.h"
#include "precompute/upkeep/replan.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMaxRowBytes = std::size_t{1} << 20;

/// What the store claims at one moment, in the order of its catalog.
struct Claims {
  MessageWriter header;
  std::vector<std::vector<TimeSet>> metrics;  ///< Samples, then each level of panes. Empty if not kept.
  std::vector<TimeSet> tables;
};

MessageWriter encode_stream(const State& state) {
  using namespace schema::header;
  const StreamTracker::Position& position = state.stream.position();
  MessageWriter header;
  header.integer(kIsLive, position.is_live ? 1 : 0)
      .integer(kHasLostRequests, position.has_lost_requests ? 1 : 0);
  // A load trusts all but the allowed lateness before the front, which one stray series may have moved.
  const Millis complete = state.complete_until(state.options.clock());
  const bool is_vouched = state.options.has_upstream && complete > kStartOfTime;
  const Millis trusted_front = is_vouched ? complete + state.options.ingest.allowed_lateness : kEndOfTime;
  header.integer(kFront, std::min(position.front, trusted_front))
      .integer(kHighest, position.highest)
      .integer(kHorizon, position.horizon);
  header.integer(kResumedAt, state.stream_resumed_at).integer(kDerivedUntil, state.derived_until);
  return header;
}

Claims take_claims(State& state) {
  // A write stores its samples before it withdraws the panes that they spoil, so none may be half done.
  const std::lock_guard no_writes(state.keys.mutex);
  const std::lock_guard lock(state.mutex);
  Claims claims{encode_stream(state)};
  for (Metric* metric : state.catalog->metrics) {
    // No repair may start before upkeep next runs: a stretch that was lost and regained would look untouched.
    if (!std::exchange(metric->missing, {}).empty()) ++state.revision;
    std::vector<TimeSet>& times = claims.metrics.emplace_back();
    if (!metric->takes_samples) continue;
    times.push_back(metric->held);
    for (const Progress& level : metric->panes) times.push_back(level.built);
  }
  for (const auto& table : state.catalog->tables) claims.tables.push_back(table->progress.built);
  return claims;
}

MessageWriter encode_covered(std::string_view name, std::span<const TimeSet> before,
                             std::span<const TimeSet> after) {
  MessageWriter covered;
  covered.bytes(schema::covered::kName, name);
  for (std::size_t i = 0; i < before.size(); ++i) {
    const TimeSet throughout = before[i].intersection(after[i]);
    MessageWriter times;
    for (const TimeRange range : throughout.ranges()) {
      times.integer(schema::times::kBounds, range.first).integer(schema::times::kBounds, range.last);
    }
    covered.message(schema::covered::kTimes, times);
  }
  return covered;
}

MessageWriter encode_coverage(const Catalog& catalog, const Claims& before, const Claims& after) {
  MessageWriter coverage;
  for (std::size_t i = 0; i < catalog.metrics.size(); ++i) {
    if (before.metrics[i].empty() || after.metrics[i].empty()) continue;
    coverage.message(schema::coverage::kMetrics,
                     encode_covered(catalog.metrics[i]->name, before.metrics[i], after.metrics[i]));
  }
  for (std::size_t i = 0; i < catalog.tables.size(); ++i) {
    coverage.message(schema::coverage::kTables,
                     encode_covered(table_identity(catalog.tables[i]->plan), {&before.tables[i], 1},
                                    {&after.tables[i], 1}));
  }
  return coverage;
}

void add_labels(std::uint32_t field, const Labels& labels, MessageWriter& out) {
  for (const Label label : labels.all()) out.bytes(field, label.name).bytes(field, label.value);
}

MessageWriter encode_run(const PaneLayout& layout, const PaneRun& run) {
  MessageWriter out;
  out.integer(schema::pane_run::kFirst, run.first).bytes(schema::pane_run::kRecords, run.records);
  for (std::int64_t index = run.first; layout.has_sketches() && index < run.end(); ++index) {
    out.bytes(schema::pane_run::kSketches, run.sketch(index));
  }
  return out;
}

MessageWriter encode_series(const Series& series, const PaneLayout* layout) {
  MessageWriter out;
  add_labels(schema::series::kLabels, series.labels, out);
  SampleBuffer head;
  const std::lock_guard lock(series.lock);
  for (const Chunk& chunk : series.samples.chunks()) out.bytes(schema::series::kChunks, chunk.bytes());
  for (const Sample& sample : series.samples.head()) head.push_back(sample);
  if (head.size() > 0) out.bytes(schema::series::kChunks, Chunk::encode(head.span()).bytes());
  for (std::size_t level = 0; layout != nullptr && level < layout->levels(); ++level) {
    if (const PaneRun* run = series.panes.level(*layout, level))
      out.message(schema::series::kPanes, encode_run(*layout, *run));
  }
  return out;
}

Status add_record(RecordWriter& file, std::uint32_t field, const MessageWriter& content) {
  return file.add(MessageWriter().message(field, content).encoded());
}

Status save_metric(const Metric& metric, RecordWriter& file) {
  MessageWriter out;
  out.bytes(schema::metric::kName, metric.name);
  if (metric.layout != nullptr) {
    const PanePlan& plan = metric.layout->plan();
    for (const Millis length : plan.lengths) out.integer(schema::metric::kPaneLengths, length);
    out.integer(schema::metric::kPaneParts, plan.parts)
        .real(schema::metric::kPaneSketchAlpha, plan.sketch_alpha);
  }
  RETURN_IF_ERROR(add_record(file, schema::record::kMetric, out));
  const Selection selection = metric.series.all();
  for (const Series* series : selection.series) {
    RETURN_IF_ERROR(add_record(file, schema::record::kSeries, encode_series(*series, metric.layout.get())));
  }
  return {};
}

Status save_table(const Table& table, RecordWriter& file) {
  Status status = add_record(file, schema::record::kTable,
                             MessageWriter().bytes(schema::table::kIdentity, table_identity(table.plan)));
  MessageWriter row;
  Labels row_labels;
  std::int64_t last_block = 0;
  const auto flush = [&] {
    if (status.ok() && !row.encoded().empty()) status = add_record(file, schema::record::kRow, row);
    row.clear();
  };
  const std::shared_lock lock(table.cells_mutex);
  table.cells->save([&](const Labels& labels, std::int64_t block, std::string_view bytes) {
    // Two rows may have the same labels, as a sketch of sums and its only key do.
    if (labels != row_labels || block <= last_block || row.encoded().size() > kMaxRowBytes) flush();
    last_block = block;
    if (row.encoded().empty()) add_labels(schema::row::kLabels, row_labels = labels, row);
    row.integer(schema::row::kIndexes, block).bytes(schema::row::kBlocks, bytes);
  });
  flush();
  return status;
}

/// Requires State::upkeep_mutex, so that nothing is built or freed and the catalog stays.
Status save_state(State& state, std::string_view origin, std::int64_t log_segment, RecordWriter& file) {
  const Catalog& catalog = *state.catalog;
  Claims before = take_claims(state);
  before.header.bytes(schema::header::kOrigin, origin).integer(schema::header::kLogSegment, log_segment);
  before.header.bytes(schema::header::kDialect, schema::dialect_text(catalog.dialect));
  RETURN_IF_ERROR(add_record(file, schema::record::kHeader, before.header));
  for (std::size_t i = 0; i < catalog.metrics.size(); ++i) {
    if (!before.metrics[i].empty()) RETURN_IF_ERROR(save_metric(*catalog.metrics[i], file));
  }
  for (const auto& table : catalog.tables) RETURN_IF_ERROR(save_table(*table, file));
  return add_record(file, schema::record::kCoverage, encode_coverage(catalog, before, take_claims(state)));
}

}  // namespace

Result<std::uint64_t> save_snapshot(const Store& store, const std::string& path, std::string_view origin,
                                    const std::function<Result<std::int64_t>()>& begin) {
  ASSIGN_OR_RETURN(RecordWriter file, RecordWriter::create(path, schema::kSnapshot));
  {
    const std::lock_guard no_upkeep(store.state().upkeep_mutex);
    ASSIGN_OR_RETURN(const std::int64_t log_segment, begin ? begin() : Result<std::int64_t>(0));
    RETURN_IF_ERROR(save_state(store.state(), origin, log_segment, file));
  }
  return file.commit();
}

}  // namespace sketchcar
