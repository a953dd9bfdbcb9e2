// Queries that share a budget of memory are answered in full or refused, and give back what they took.

#include <gtest/gtest.h>

#include "promql/eval/evaluator.h"
#include "promql/model/allowance.h"
#include "promql/parser/parser.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMiB = 1 << 20;

/// Its series have a new value at every step, and take turns at being the greatest.
class WideSource final : public Source {
 public:
  explicit WideSource(std::size_t series) : series_(series) {}

  TimeSet readable(const SeriesRead&) override { return TimeSet(kAllTime); }
  TimeSet tabulated(const Expr&, const Grid&, Precision) override { return {}; }
  Result<Matrix> read_table(const Expr&, const Grid&, Precision) override { return gap(); }
  Error explain_gap(const SeriesRead&) override { return gap(); }

  /// Never stops early, so the evaluator has to notice that rows were left out.
  Result<Doubt> read(const SeriesRead& request, Precision, RowSink& sink) override {
    std::vector<double> values(request.windows.ends.count);
    for (std::size_t step = 0; step < values.size(); ++step) values[step] = static_cast<double>(step);
    for (std::size_t pod = 0; pod < series_; ++pod) {
      values[pod % values.size()] += 0.5;
      sink.accept({{kNameLabel, "a"}, {"pod", std::to_string(pod)}}, {values});
      values[pod % values.size()] -= 0.5;
    }
    return Doubt{};
  }

 private:
  static Error gap() { return {ErrorCode::kNotCovered, "not held"}; }
  std::size_t series_;
};

Result<Answer> ask(std::string_view text, std::size_t series, std::size_t steps, QueryBudget& budget) {
  WideSource source(series);
  return evaluate({.expr = *parse_query(text), .grid = {kDay, kMinute, steps}, .budget = &budget}, source,
                  nullptr);
}

TEST(QueryBudget, RefusesEachWayOfGrowing) {
  const std::pair<const char*, std::size_t> cases[] = {
      {"a", 300},
      {"sum(sort(a))", 1000},
      {"sum(sum by (pod) (a))", 1000},
      {"quantile(0.5, a)", 1000},
      {"sum(topk(1, a))", 1000},
      {"sum(topk by (pod) (0, a))", 1000},
      {"sum(count_values('value', a))", 1},
      {"sum(a @ end() + time())", 1000},
      {"sum(a * on () group_left (value) count_values('value', floor(vector(time() / 1000))))", 20},
      {"sum(a + (a + (a + (a + (a + (a + a))))))", 100},
      {"max_over_time(a[1d:100ms])", 1},
      {"max_over_time(quantile_over_time(0.5, a[1m])[1d:100ms])", 1},
  };
  QueryBudget budget(4 * kMiB);
  for (const auto& [text, series] : cases) {
    const Result<Answer> answer = ask(text, series, 1000, budget);
    ASSERT_FALSE(answer.ok()) << text;
    EXPECT_EQ(answer.error().message,
              "the query needs more than the 4 MiB that storage.memory_limit leaves for requests")
        << text;
    EXPECT_EQ(answer.error().code, ErrorCode::kTooLarge) << text;
  }
  EXPECT_TRUE(budget.take(budget.bytes()));
}

TEST(QueryBudget, CountsTheTextOfLabelsThatAQueryMakes) {
  const std::string text(50'000, 'x');
  const std::string long_label = "label_replace(vector(1), 'b', '" + text + "', '', '')";
  std::string doubled = long_label;
  for (int level = 0; level < 20; ++level)
    doubled = fmt::format("label_join({}, 'b', '', 'b', 'b')", doubled);
  const std::string cases[] = {
      doubled,
      "count(label_replace(a, 'b', '" + text + "', '', ''))",
      "count(a * on () group_left (b) " + long_label + ")",
      "count(count_values('" + text + "', vector(time())))",
  };
  QueryBudget budget(4 * kMiB);
  EXPECT_TRUE(ask(long_label, 1, 100, budget).ok());
  for (const std::string& query : cases) {
    const Result<Answer> answer = ask(query, 100, 100, budget);
    EXPECT_TRUE(!answer.ok() && answer.error().code == ErrorCode::kTooLarge) << query.substr(0, 40);
  }
}

TEST(QueryBudget, IsHeldByAnAnswerUntilItIsGone) {
  QueryBudget budget(4 * kMiB);
  {
    const Result<Answer> first = ask("a", 150, 1000, budget);
    ASSERT_TRUE(first.ok());
    const Result<Answer> second = ask("a", 150, 1000, budget);
    ASSERT_FALSE(second.ok());
    EXPECT_EQ(second.error().code, ErrorCode::kUnavailable);
  }
  EXPECT_TRUE(ask("a", 150, 1000, budget).ok());
}

TEST(QueryBudget, HasAReserveForSmallQueriesAndSeriesThatStream) {
  QueryBudget none(0);
  EXPECT_TRUE(ask("a", 20, 240, none).ok());
  EXPECT_TRUE(ask("sum(rate(a[5m]))", 3000, 1000, none).ok());
}

TEST(QueryBudget, HasRoomForSeveralHeavyPanelsByDefault) {
  QueryBudget budget(1024 * kMiB);
  ASSERT_TRUE(budget.take(768 * kMiB));
  EXPECT_TRUE(ask("a", 5000, 1000, budget).ok());
  EXPECT_TRUE(ask("a / a", 10'000, 240, budget).ok());
  EXPECT_TRUE(ask("avg(rate(a[5m]))", 30'000, 1000, budget).ok());
}

}  // namespace
}  // namespace sketchcar
