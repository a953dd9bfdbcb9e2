// Answers pieced together from tables, samples and Prometheus must equal those from complete samples.

#include <gtest/gtest.h>

#include <map>

#include "promql/eval/answer_json.h"
#include "promql/eval/evaluator.h"
#include "promql/parser/parser.h"
#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

using Log = std::vector<std::string>;
using Minutes = std::map<std::string, std::vector<TimeRange>>;

constexpr Grid kGrid{20 * kMinute, kMinute, 41};

ExprPtr parsed(std::string_view text) {
  const Result<ExprPtr> expr = parse_query(text);
  EXPECT_TRUE(expr.ok()) << text;
  return *expr;
}

std::string entry(const Expr& expr, const Grid& grid) {
  return fmt::format("{} {}..{}", to_promql(expr), grid.start / kMinute, grid.end() / kMinute);
}

TimeSet times_of(const Minutes& minutes, const std::string& key) {
  TimeSet times;
  if (!minutes.contains(key)) return times;
  for (const TimeRange range : minutes.at(key)) times.add({range.first * kMinute, range.last * kMinute});
  return times;
}

/// Every metric has pods 0 to 2, sampled each minute for an hour. Pod 1 ends early and pod 2 starts late.
class CompleteSource : public Source {
 public:
  TimeSet readable(const SeriesRead&) override { return TimeSet(kAllTime); }
  TimeSet tabulated(const Expr&, const Grid&, Precision) override { return {}; }
  Result<Matrix> read_table(const Expr&, const Grid&, Precision) override {
    return Error{ErrorCode::kNotCovered, "no table"};
  }
  Error explain_gap(const SeriesRead& request) override {
    return {ErrorCode::kNotCovered, name_of(request) + " has a gap"};
  }

  Result<Doubt> read(const SeriesRead& request, Precision, RowSink& sink) override {
    const std::string name = name_of(request);
    std::vector<double> values(request.windows.ends.count);
    for (const int pod : {2, 0, 1}) {
      SampleBuffer samples;
      for (int minute = pod == 2 ? 45 : 0; minute <= (pod == 1 ? 25 : 60); ++minute) {
        samples.push_back({minute * kMinute, static_cast<double>((3 - pod) * minute * minute + name[0])});
      }
      request.function.over_samples(samples.span(), request.windows, values);
      sink.accept({{kNameLabel, name}, {"pod", std::to_string(pod)}}, {values});
    }
    return Doubt{};
  }

 protected:
  static std::string name_of(const SeriesRead& request) { return request.selector.metric_names()->front(); }
};

Result<Matrix> true_value(const Expr& expr, const Grid& grid) {
  CompleteSource complete;
  return evaluate_exactly(parsed(to_promql(expr)), grid, {}, complete);
}

struct Holdings {
  Minutes samples;     // By metric.
  Minutes tables;      // By expression.
  std::string broken;  // A metric or table that promises values and then fails.
};

class PartialSource final : public CompleteSource {
 public:
  explicit PartialSource(Holdings holdings) : holdings_(std::move(holdings)) {}

  TimeSet readable(const SeriesRead& request) override {
    return times_of(holdings_.samples, name_of(request)).moved(request.windows.length, 0);
  }
  Result<Doubt> read(const SeriesRead& request, Precision precision, RowSink& sink) override {
    EXPECT_TRUE(readable(request).contains(request.windows.ends.span()));
    Result<Doubt> doubt = CompleteSource::read(request, precision, sink);
    if (name_of(request) == holdings_.broken)
      return Error{ErrorCode::kNotCovered, holdings_.broken + " was freed"};
    return doubt;
  }
  TimeSet tabulated(const Expr& expr, const Grid&, Precision) override {
    return times_of(holdings_.tables, to_promql(expr));
  }
  Result<Matrix> read_table(const Expr& expr, const Grid& grid, Precision precision) override {
    EXPECT_TRUE(tabulated(expr, grid, precision).contains(grid.span()));
    if (to_promql(expr) == holdings_.broken) return Error{ErrorCode::kNotCovered, "the table is gone"};
    table_reads.push_back(entry(expr, grid));
    return true_value(expr, grid);
  }

  Log table_reads;

 private:
  Holdings holdings_;
};

class FakeUpstream final : public Upstream {
 public:
  Result<Matrix> evaluate(const Expr& expr, const Grid& grid) override {
    requests.push_back(entry(expr, grid));
    return true_value(expr, grid);
  }
  Log requests;
};

Query range_query(std::string_view text) { return {.expr = parsed(text), .grid = kGrid}; }
Query instant_query(std::string_view text) {
  return {.expr = parsed(text), .grid = {50 * kMinute, 1, 1}, .is_instant = true};
}

std::string result_json(const Query& query, Source& source, Upstream* upstream) {
  Result<Answer> answer = evaluate(query, source, upstream);
  if (!answer.ok()) return answer.error().message;
  EXPECT_GT(answer->matrix.rows(), 0);
  answer->infos.clear();
  return to_json(*answer);
}

struct Case {
  const char* why;
  Query query;
  Holdings holdings;
  Log table_reads;
  Log requests;
};

std::vector<Case> mixed_cases() {
  const Minutes all_of_a = {{"a", {{0, 60}}}};
  const Minutes late_a = {{"a", {{35, 60}}}};
  return {
      {"a table for the past, samples for the tail",
       range_query("sum by (pod) (rate(a[5m]))"),
       {late_a, {{"sum by (pod) (rate(a[5m]))", {{0, 42}}}}},
       {"sum by (pod) (rate(a[5m])) 20..42"}},
      {"upstream, a table and samples in turn",
       range_query("max(a)"),
       {late_a, {{"max(a)", {{30, 39}}}}},
       {"max(a) 30..39"},
       {"max(a) 20..29"}},
      {"the outer table wins",
       range_query("topk(1, sum by (pod) (a))"),
       {{}, {{"topk(1, sum by (pod) (a))", {{0, 50}}}, {"sum by (pod) (a)", {{0, 60}}}}},
       {"topk(1, sum by (pod) (a)) 20..50", "sum by (pod) (a) 51..60"}},
      {"a failed table leaves its operands",
       range_query("sum(a)"),
       {all_of_a, {{"sum(a)", {{0, 60}}}}, "sum(a)"}},
      {"the highest node with nothing local is fetched",
       range_query("sum(a) / (2 * sum(b))"),
       {all_of_a},
       {},
       {"2 * sum(b) 20..60"}},
      {"a wide operand is not fetched to be aggregated",
       range_query("sum(a * b) + sum(a)"),
       {all_of_a},
       {},
       {"sum(a * b) 20..60"}},
      {"a narrow operand is",
       range_query("sum(a / on () group_left () max(b))"),
       {all_of_a},
       {},
       {"max(b) 20..60"}},
      {"a read that fails after giving rows",
       range_query("sum(b) + sum(a) * max(c)"),
       {{{"a", {{0, 60}}}, {"c", {{0, 60}}}}, {}, "a"},
       {},
       {"sum(b) 20..60", "sum(a) 20..60"}},
      {"an offset moves the gap",
       range_query("a offset 10m"),
       {{{"a", {{15, 60}}}}},
       {},
       {"a offset 10m 20..29"}},
      {"start() keeps its meaning in a later stretch",
       range_query("a - a @ start()"),
       {{{"a", {{0, 50}}}}},
       {},
       {"a 51..60"}},
      {"an anchored operand is fetched at one step",
       range_query("sum(a) / sum(b @ end())"),
       {all_of_a},
       {},
       {"sum(b @ 3600.000) 20..20"}},
      {"a subquery fetches only the points that it lacks",
       instant_query("sum_over_time(sum(a)[30m:2m])"),
       {late_a, {{"sum(a)", {{29, 39}}}}},
       {"sum(a) 30..38"},
       {"sum(a) 22..28"}},
      {"many gaps share a request",
       range_query("sum(a)"),
       {{}, {{"sum(a)", {{0, 40}, {42, 43}, {45, 46}, {48, 49}, {51, 52}, {54, 60}}}}},
       {"sum(a) 20..40", "sum(a) 54..60"},
       {"sum(a) 41..53"}},
      {"a sort orders fetched rows too", instant_query("sort(b or a)"), {all_of_a}, {}, {"b 50..50"}},
      {"a tabulated ranking is put in order",
       instant_query("bottomk(2, a)"),
       {{}, {{"bottomk(2, a)", {{0, 60}}}}},
       {"bottomk(2, a) 50..50"}},
      {"no selector", range_query("time() + 1")},
  };
}

TEST(MixedAnswers, EqualThoseFromCompleteSamples) {
  for (const Case& row : mixed_cases()) {
    CompleteSource complete;
    PartialSource source(row.holdings);
    FakeUpstream upstream;
    EXPECT_EQ(result_json(row.query, source, &upstream), result_json(row.query, complete, nullptr))
        << row.why;
    EXPECT_EQ(source.table_reads, row.table_reads) << row.why;
    EXPECT_EQ(upstream.requests, row.requests) << row.why;
    const Result<Answer> again = evaluate(row.query, source, &upstream);
    EXPECT_TRUE(again.ok() && again->used_upstream == !row.requests.empty()) << row.why;
  }
}

TEST(MixedAnswers, AreLeftToPrometheusWhereThatIsCheaperOrSafer) {
  const Minutes all_of_a = {{"a", {{0, 60}}}};
  const Case cases[] = {
      {"nothing is held", range_query("sum(b) + 1"), {all_of_a}},
      {"little is held", range_query("sum(a)"), {{{"a", {{52, 60}}}}}},
      {"little of a subquery is held", instant_query("max_over_time(sum(a)[40m:1m])"), {{{"a", {{43, 60}}}}}},
      {"the only read fails", range_query("sum(a)"), {all_of_a, {}, "a"}},
      {"it would take a wide fetch", range_query("sum(a * b)"), {all_of_a}},
      {"a range request loses the order", instant_query("abs(sort(b)) + a"), {all_of_a}},
  };
  for (const Case& row : cases) {
    PartialSource source(row.holdings);
    FakeUpstream upstream;
    const Result<Answer> answer = evaluate(row.query, source, &upstream);
    EXPECT_TRUE(!answer.ok() && answer.error().code == ErrorCode::kNotCovered) << row.why;
    EXPECT_EQ(upstream.requests, Log()) << row.why;
  }
}

TEST(MixedAnswers, DoNotHideSeriesThatCollideInDifferentStretches) {
  // Pod 1 ends before the stretches meet at 40m, and pod 2 starts after.
  const std::string renamed = R"(sum(label_replace(a, "pod", "x", "pod", "1|2")))";
  const std::string named = "a and on () vector(time()) < 1800 or b and on () vector(time()) > 3000";
  const std::string negated = fmt::format("sum(-({}))", named);
  const std::string windowed = fmt::format("sum(max_over_time(({})[2m:1m]))", named);
  const auto holding = [](const std::string& tabulated) {
    return Holdings{{{"a", {{35, 60}}}, {"b", {{35, 60}}}}, {{to_promql(*parsed(tabulated)), {{0, 39}}}}};
  };
  const std::pair<std::string, Holdings> cases[] = {{renamed, holding("c")},
                                                    {negated, holding("c")},
                                                    {negated, holding(negated)},
                                                    {windowed, holding("c")},
                                                    {windowed, holding(windowed)}};
  for (const auto& [text, holdings] : cases) {
    CompleteSource complete;
    EXPECT_EQ(result_json(range_query(text), complete, nullptr),
              "vector cannot contain metrics with the same labelset");
    PartialSource source(holdings);
    FakeUpstream upstream;
    EXPECT_FALSE(evaluate(range_query(text), source, &upstream).ok()) << text;
  }
}

TEST(MixedAnswers, WithNoUpstreamNameTheGap) {
  PartialSource source({{{"a", {{0, 60}}}, {"b", {{30, 60}}}}});
  EXPECT_EQ(result_json(range_query("a + sum(rate(b[5m]))"), source, nullptr), "b has a gap");
}

TEST(MixedAnswers, ThatAreLeftToPrometheusNameTheGap) {
  const Minutes all_of_a = {{"a", {{0, 60}}}};
  const std::tuple<const char*, Holdings, const char*> cases[] = {
      {"sum(b) + 1", {all_of_a}, "b has a gap"},
      {"sum(a * b)", {all_of_a}, "b has a gap"},
      {"max_over_time(sum(b @ end())[10m:1m])", {all_of_a}, "b has a gap"},
      {"sum(sum(c) * b)", {{}, {{"sum(c)", {{0, 60}}}}}, "b has a gap"},
      {"sum(a)", {all_of_a, {}, "a"}, "a was freed"},
  };
  for (const auto& [text, holdings, cause] : cases) {
    PartialSource source(holdings);
    FakeUpstream upstream;
    EXPECT_EQ(result_json(range_query(text), source, &upstream), cause) << text;
  }
}

TEST(LocalTimes, JoinTablesAndSamples) {
  PartialSource source({{{"a", {{35, 60}}}, {"b", {{0, 55}}}}, {{"sum(a)", {{25, 39}}}}});
  const auto minutes = [&source](std::string_view text) {
    Log ranges;
    const TimeSet times = local_times(*parsed(text), kGrid, {}, source, Precision::kExact);
    for (const TimeRange range : times.ranges()) {
      ranges.push_back(fmt::format("{}..{}", range.first / kMinute, range.last / kMinute));
    }
    return ranges;
  };
  EXPECT_EQ(minutes("sum(a)"), Log{"25..60"});
  EXPECT_EQ(minutes("sum(a) / sum(b)"), Log{"25..55"});
  EXPECT_EQ(minutes("max_over_time(sum(a)[10m:1m])"), Log{"34..60"});
  EXPECT_EQ(minutes("a @ end()"), Log{"20..60"});
  EXPECT_EQ(minutes("a @ start()"), Log());
}

TEST(Limits, BoundWhatIsHeldRatherThanWhatStreamsPast) {
  CompleteSource source;
  const auto failure = [&source](Query query, std::size_t max_points) -> std::optional<ErrorCode> {
    query.max_points = max_points;
    const Result<Answer> answer = evaluate(query, source, nullptr);
    return answer.ok() ? std::nullopt : std::optional(answer.error().code);
  };
  EXPECT_EQ(failure(range_query("sum(rate(a[5m]))"), kGrid.count), std::nullopt);
  EXPECT_EQ(failure(range_query("rate(a[5m])"), kGrid.count), ErrorCode::kTooLarge);
  EXPECT_EQ(failure(range_query("quantile(0.5, a)"), kGrid.count), ErrorCode::kTooLarge);
  EXPECT_EQ(failure(range_query("max_over_time(a[1y:1ms])"), 1'000'000), ErrorCode::kTooLarge);
  Query overdue = range_query("a");
  overdue.is_overdue = [] { return true; };
  EXPECT_EQ(failure(overdue, 1000), ErrorCode::kTimeout);
}

TEST(Limits, AQueryThatRunsOutOfTimeReadsNoMore) {
  struct CountingSource : CompleteSource {
    Result<Doubt> read(const SeriesRead& request, Precision precision, RowSink& sink) override {
      ++reads;
      return CompleteSource::read(request, precision, sink);
    }
    int reads = 0;
  };
  for (const char* text : {"sum(a) + sum(b) + sum(c)", "max_over_time((sum(a) + sum(b))[10m:1m]) + sum(c)"}) {
    CountingSource source;
    Query query = range_query(text);
    query.is_overdue = [&source] { return source.reads > 0; };
    const Result<Answer> answer = evaluate(query, source, nullptr);
    ASSERT_FALSE(answer.ok()) << text;
    EXPECT_EQ(answer.error().code, ErrorCode::kTimeout) << text;
    EXPECT_EQ(source.reads, 1) << text;
  }
}

}  // namespace
}  // namespace sketchcar
