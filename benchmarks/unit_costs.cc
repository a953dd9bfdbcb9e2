// The store's unit costs, from which the optimizer prices a plan.

#include "benchmarks/measuring.h"
#include "precompute/chunks/chunk.h"
#include "precompute/chunks/word_loops.h"
#include "precompute/head/open_chunk.h"
#include "precompute/panes/pane_run.h"
#include "precompute/tables/table_cells.h"
#include "promql/parser/parser.h"

namespace sketchcar::benchmarks {
namespace {

constexpr Millis kScrape = 15 * kSecond;
constexpr Millis kPane = 15 * kMinute;
constexpr std::size_t kSamples = kDay / kScrape;
constexpr std::int64_t kPanes = kDay / kPane;

SampleBuffer day_of_samples() {
  SampleBuffer samples;
  Millis time = 0;
  for (const double value : gauge_values(kSamples)) samples.push_back({time += kScrape, value});
  return samples;
}

/// A day of one series, with its panes built.
struct PanedSeries {
  PanedSeries(SummaryParts parts, double alpha) : layout(PanePlan{{kPane}, parts, alpha}) { build(); }

  void build() {
    encoder.add(samples.span());
    encoder.finish(bytes);
  }
  PaneRun panes() const {
    std::string_view rest = bytes;
    return PaneRun::take(rest, layout, 0).value();
  }

  const SampleBuffer samples = day_of_samples();
  const PaneLayout layout;
  PaneEncoder encoder{layout};
  std::string bytes;
};

void sample_appended(benchmark::State& state) {
  const SampleBuffer day = day_of_samples();
  const SampleSpan samples = day.span();
  std::size_t bytes = 0;
  measure(state, kSamples, [&] {
    OpenChunk chunk;
    for (std::size_t i = 0; i < kSamples; ++i) chunk.append(samples[i]);
    bytes = chunk.memory_bytes();
  });
  state.counters["bytes"] = static_cast<double>(bytes) / kSamples;
}
BENCHMARK(sample_appended);

void sample_decoded(benchmark::State& state) {
  const SampleBuffer day = day_of_samples();
  const SampleSpan samples = day.span().slice(0, Chunk::kMaxSamples);
  std::string bytes;
  encode_times(samples.times, bytes);
  const std::size_t time_bytes = bytes.size();
  encode_values(samples.values, bytes);
  const std::size_t value_bytes = bytes.size() - time_bytes;
  bytes.append(kSpareBytes, '\0');
  const Chunk chunk{.span = {samples.times.front(), samples.times.back()},
                    .count = samples.size(),
                    .times = {bytes.data(), time_bytes},
                    .values = {bytes.data() + time_bytes, value_bytes}};
  SampleBuffer buffer;
  measure(state, samples.size(), [&] {
    buffer.clear();
    benchmark::DoNotOptimize(chunk.decode(kAllTime, buffer));
  });
}
BENCHMARK(sample_decoded);

void sample_folded(benchmark::State& state, SummaryParts parts, double alpha) {
  PanedSeries day(parts, alpha);
  measure(state, kSamples, [&] { day.build(); });
  state.counters["pane_bytes"] = static_cast<double>(day.bytes.size()) / kPanes;
}
BENCHMARK_CAPTURE(sample_folded, sum, kSumPart, 0);
BENCHMARK_CAPTURE(sample_folded, all_parts, kAllParts, 0);
BENCHMARK_CAPTURE(sample_folded, sum_and_sketch, kSumPart, kDDSketch.alpha);

void pane_read(benchmark::State& state, SummaryParts parts) {
  const PanedSeries day(parts, 0);
  const PaneRun panes = day.panes();
  measure(state, kPanes, [&] {
    WindowSummary window;
    Pane pane;
    for (std::int64_t index = 0; index < kPanes; ++index) {
      panes.read(index, pane);
      window.append(pane.summary, parts);
    }
    benchmark::DoNotOptimize(window);
  });
}
BENCHMARK_CAPTURE(pane_read, sum, kSumPart);
BENCHMARK_CAPTURE(pane_read, all_parts, kAllParts);

void sketch_pane_read(benchmark::State& state) {
  const PanedSeries day(kSumPart, kDDSketch.alpha);
  const PaneRun panes = day.panes();
  DDSketch sketch(kDDSketch.alpha);
  measure(state, kPanes, [&] {
    sketch.clear();
    for (std::int64_t index = 0; index < kPanes; ++index) {
      sketch.add_packed(panes.sketch(index));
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
