// The store's unit costs, from which the optimizer prices a plan.

#include "benchmarks/measuring.h"
#include "precompute/tables/table_cells.h"
#include "precompute/upkeep/pane_builder.h"
#include "promql/parser/parser.h"

namespace sketchcar::benchmarks {
namespace {

constexpr Millis kScrape = 15 * kSecond;
constexpr Millis kPane = 15 * kMinute;
constexpr TimeRange kSpan{1, kDay};
constexpr std::size_t kSamples = kDay / kScrape;
constexpr std::int64_t kPanes = kDay / kPane;

void append_all(std::span<const double> values, SampleLog& log) {
  Millis time = 0;
  for (const double value : values) log.append({time += kScrape, value});
}

/// A day of one series, with its panes built.
struct PanedSeries {
  PanedSeries(SummaryParts parts, double alpha)
      : layout(PanePlan{{kPane}, parts, alpha}), builder(layout, 0, kSpan) {
    append_all(gauge_values(kSamples), series.samples);
    builder.build(series);
  }

  PaneLayout layout;
  PaneBuilder builder;
  Series series{nullptr, {}};
};

void sample_appended(benchmark::State& state) {
  const std::vector<double> values = gauge_values(kSamples);
  std::size_t bytes = 0;
  measure(state, kSamples, [&] {
    SampleLog log;
    append_all(values, log);
    bytes = log.memory_bytes();
  });
  state.counters["bytes"] = static_cast<double>(bytes) / kSamples;
}
BENCHMARK(sample_appended);

void sample_decoded(benchmark::State& state) {
  SampleLog log;
  append_all(gauge_values(kSamples), log);
  SampleBuffer buffer;
  measure(state, kSamples, [&] {
    buffer.clear();
    log.read(kSpan, buffer);
  });
}
BENCHMARK(sample_decoded);

/// This includes decoding it.
void sample_folded(benchmark::State& state, SummaryParts parts, double alpha) {
  PanedSeries day(parts, alpha);
  measure(state, kSamples, [&] { day.builder.build(day.series); });
  state.counters["pane_bytes"] = static_cast<double>(day.series.panes.memory_bytes()) / kPanes;
}
BENCHMARK_CAPTURE(sample_folded, sum, kSumPart, 0);
BENCHMARK_CAPTURE(sample_folded, all_parts, kAllParts, 0);
BENCHMARK_CAPTURE(sample_folded, sum_and_sketch, kSumPart, kDDSketch.alpha);

void pane_read(benchmark::State& state, SummaryParts parts) {
  const PanedSeries day(parts, 0);
  measure(state, kPanes, [&] {
    WindowSummary window;
    Pane pane;
    for (std::int64_t index = 0; index < kPanes; ++index) {
      day.series.panes.read(day.layout, 0, index, pane);
      window.append(pane.summary, parts);
    }
    benchmark::DoNotOptimize(window);
  });
}
BENCHMARK_CAPTURE(pane_read, sum, kSumPart);
BENCHMARK_CAPTURE(pane_read, all_parts, kAllParts);

void sketch_pane_read(benchmark::State& state) {
  const PanedSeries day(kSumPart, kDDSketch.alpha);
  DDSketch sketch(kDDSketch.alpha);
  measure(state, kPanes, [&] {
    sketch.clear();
    for (std::int64_t index = 0; index < kPanes; ++index) {
      sketch.add_packed(day.series.panes.sketch(day.layout, 0, index));
    }
  });
}
BENCHMARK(sketch_pane_read);

constexpr Grid kPoints{0, kMinute, kBlockPoints};
constexpr std::size_t kTableInputs = 6000;

/// A table of kTableInputs keys in ten services, of which the first ten keys stand out.
struct FilledTable {
  FilledTable(const char* text, const SketchParams& sketch)
      : plan{*parse_query(text), kMinute, kDay, sketch}, cells(make_cells(plan)) {
    std::vector<double> values = gauge_values(kTableInputs * kPoints.count);
    for (std::size_t i = 0; i < 10 * kPoints.count; ++i) values[i] += 1e6;
    for (std::size_t key = 0; key < kTableInputs; ++key) {
      input.accept(Labels{{"pod", std::to_string(key)}, {"service", std::to_string(key % 10)}},
                   {std::span(values).subspan(key * kPoints.count, kPoints.count)});
    }
    cells->write(kPoints, input);
  }

  TablePlan plan;
  std::unique_ptr<TableCells> cells;
  Matrix input{kPoints.count};
};

/// For each value put in, apart from evaluating it.
void table_built(benchmark::State& state, const char* text, const SketchParams& sketch) {
  const FilledTable table(text, sketch);
  measure(state, kTableInputs * kPoints.count, [&] { make_cells(table.plan)->write(kPoints, table.input); });
  state.counters["bytes_a_step"] = static_cast<double>(table.cells->memory_bytes()) / kPoints.count;
}

/// For each value returned.
void table_read(benchmark::State& state, const char* text, const SketchParams& sketch) {
  const FilledTable table(text, sketch);
  const TableView view = *view_of(table.plan, *table.plan.expr);
  const Result<Matrix> answer = table.cells->read(view, kPoints);
  if (!answer.ok()) return state.SkipWithError(answer.error().message.c_str());
  measure(state, answer->rows() * kPoints.count,
          [&] { benchmark::DoNotOptimize(table.cells->read(view, kPoints)); });
}

constexpr SketchParams kHeavy{.family = Family::kCountMin, .width = 2048, .depth = 7, .heavy_keys = 10};
constexpr const char* kSums = "sum by (pod, service) (x)";
constexpr const char* kQuantiles = "quantile by (service) (0.9, x)";
constexpr const char* kDistinct = "count by (service) (group by (pod, service) (x))";
constexpr const char* kTop = "topk(10, sum by (pod, service) (x))";

BENCHMARK_CAPTURE(table_built, exact, kSums, SketchParams{});
BENCHMARK_CAPTURE(table_read, exact, kSums, SketchParams{});
BENCHMARK_CAPTURE(table_built, ddsketch, kQuantiles, kDDSketch);
BENCHMARK_CAPTURE(table_read, ddsketch, kQuantiles, kDDSketch);
BENCHMARK_CAPTURE(table_built, kll, kQuantiles, kKll);
BENCHMARK_CAPTURE(table_read, kll, kQuantiles, kKll);
BENCHMARK_CAPTURE(table_built, hll, kDistinct, kHll);
BENCHMARK_CAPTURE(table_read, hll, kDistinct, kHll);
BENCHMARK_CAPTURE(table_built, cms, kSums, kCountMin);
BENCHMARK_CAPTURE(table_read, cms, kSums, kCountMin);
BENCHMARK_CAPTURE(table_built, count_sketch, kSums, kCountSketch);
BENCHMARK_CAPTURE(table_read, count_sketch, kSums, kCountSketch);
BENCHMARK_CAPTURE(table_built, cms_heavy, kTop, kHeavy);
BENCHMARK_CAPTURE(table_read, cms_heavy, kTop, kHeavy);

}  // namespace
}  // namespace sketchcar::benchmarks
