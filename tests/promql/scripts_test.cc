#include <gtest/gtest.h>

#include <filesystem>

#include "promql/eval/evaluator.h"
#include "promql/parser/parser.h"
#include "tests/promql/same_value.h"
#include "tests/promql/script.h"

namespace sketchcar::script {
namespace {

/// Covers all of time with a script's samples, and has no tables.
class LoadedSource final : public Source {
 public:
  explicit LoadedSource(const std::vector<Series>& loaded) : loaded_(loaded) {}

  TimeSet readable(const SeriesRead& /*request*/) override { return TimeSet(kAllTime); }

  Result<Doubt> read(const SeriesRead& request, Precision /*precision*/, RowSink& sink) override {
    std::vector<double> values(request.windows.ends.count);
    for (const Series& series : loaded_) {
      if (!request.selector.matches(series.labels)) continue;
      SampleBuffer samples;
      for (const Sample sample : series.samples) {
        if (request.function.reads_stale_markers || !is_stale(sample.value)) samples.push_back(sample);
      }
      request.function.over_samples(samples.span(), request.windows, values);
      if (!std::all_of(values.begin(), values.end(), is_absent)) sink.accept(series.labels, {values});
    }
    return Doubt{};
  }

  TimeSet tabulated(const Expr& /*expr*/, const Grid& /*grid*/, Precision /*precision*/) override {
    return {};
  }
  Result<Matrix> read_table(const Expr& /*expr*/, const Grid& /*grid*/, Precision /*precision*/) override {
    return Error{ErrorCode::kNotCovered, "a script has no tables"};
  }
  Error explain_gap(const SeriesRead& /*request*/) override {
    return {ErrorCode::kNotCovered, "a script has no gaps"};
  }

 private:
  const std::vector<Series>& loaded_;
};

std::vector<Series> series_of(const Answer& answer) {
  std::vector<Series> all;
  for (std::size_t row = 0; row < answer.matrix.rows(); ++row) {
    all.push_back({answer.matrix.labels(row)});
    for (std::size_t step = 0; step < answer.grid.count; ++step) {
      const double value = answer.matrix.row(row).values[step];
      if (!is_absent(value)) all.back().samples.push_back({answer.grid.at(step), value});
    }
  }
  return all;
}

std::vector<Series> sorted(std::vector<Series> all) {
  std::sort(all.begin(), all.end(), [](const Series& a, const Series& b) { return a.labels < b.labels; });
  return all;
}

bool same_series(const Series& expected, const Series& actual) {
  return expected.labels == actual.labels &&
         std::equal(expected.samples.begin(), expected.samples.end(), actual.samples.begin(),
                    actual.samples.end(),
                    [](Sample a, Sample b) { return a.time == b.time && same_value(a.value, b.value); });
}

std::string describe(const std::vector<Series>& all) {
  std::string text;
  for (const auto& [labels, samples] : all) {
    text += "\n  " + labels.to_string();
    for (const auto [time, value] : samples) text += fmt::format(" {}@{}", value, time);
  }
  return text;
}

void check(const Case& test, PrometheusVersion version, Source& source) {
  const Result<ExprPtr> expr = parse_query(test.expr, version);
  ASSERT_TRUE(expr.ok()) << expr.error().message;
  const Query query{.expr = *expr,
                    .grid = test.grid,
                    .is_instant = test.is_instant,
                    .dialect = {.version = version, .has_experimental_functions = true}};
  const Result<Answer> answer = evaluate(query, source, nullptr);
  if (!answer.ok()) {
    EXPECT_TRUE(test.fails && answer.error().code == ErrorCode::kExecution) << answer.error().message;
    return;
  }
  // A range query's series must come sorted; an instant query's may come in any order.
  const std::vector<Series> expected = test.is_ordered ? test.expected : sorted(test.expected);
  const std::vector<Series> actual =
      test.is_instant && !test.is_ordered ? sorted(series_of(*answer)) : series_of(*answer);
  EXPECT_TRUE(!test.fails &&
              std::equal(expected.begin(), expected.end(), actual.begin(), actual.end(), same_series))
      << "expected:" << (test.fails ? " an error" : describe(expected)) << "\ngot:" << describe(actual);
}

void run_every_script(PrometheusVersion version) {
  int cases = 0;
  for (const auto& entry : std::filesystem::directory_iterator("tests/promql/scripts")) {
    if (entry.path().extension() != ".test") continue;
    const Script script = read(entry.path());
    LoadedSource source(script.loaded);
    for (const Case& test : script.cases) {
      if (version < test.since || version >= test.before) continue;
      const testing::ScopedTrace trace(entry.path().c_str(), test.line, test.expr);
      check(test, version, source);
      ++cases;
    }
  }
  EXPECT_GT(cases, 0);
}

TEST(Scripts, HoldForPrometheusTwo) { run_every_script({2, 42}); }
TEST(Scripts, HoldForPrometheusThree) { run_every_script({3, 5}); }
TEST(Scripts, HoldForTheNewestPrometheus) { run_every_script(kNewestKnownVersion); }

}  // namespace
}  // namespace sketchcar::script
