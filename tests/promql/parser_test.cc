#include "promql/parser/parser.h"

#include <gmock/gmock.h>

#include "promql/parser/printer.h"

namespace sketchcar {
namespace {

constexpr PrometheusVersion kOld{2, 42};

std::string reprinted(std::string_view query, PrometheusVersion version = {}) {
  const Result<ExprPtr> expr = parse_query(query, version);
  return expr.ok() ? to_promql(**expr) : expr.error().message;
}

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int time = 0; time < times; ++time) all += text;
  return all;
}

TEST(Parser, PrintsOneCanonicalFormThatReadsBackAsItself) {
  constexpr std::pair<const char*, const char*> kCases[] = {
      {" up # why\n", "up"},
      {"job:rate:5m{b='2', a=`\\d`,}", R"(job:rate:5m{a="\\d", b="2"})"},
      {R"({__name__="up"})", "up"},
      {R"({__name__=~"up"})", R"({__name__=~"up"})"},
      {"sum", R"({__name__="sum"})"},
      {R"({__name__="nan"})", R"({__name__="nan"})"},
      {R"({"a.b", "c.d"!~"x"})", R"({__name__="a.b", "c.d"!~"x"})"},
      {R"(x{on="1", by!="2"})", R"(x{by!="2", on="1"})"},
      {R"(absent(x{a="2", a="1"}))", R"(absent(x{a="2", a="1"}))"},
      {R"('\x41\101\u00e9\n"')", R"("AAé\n\"")"},
      {"0x1F + 010 + 1_000 + .5e1", "31 + 8 + 1000 + 5"},
      {"-iNf + nan", "-Inf + NaN"},
      {"1h30m", "5400"},
      {"x[90s]", "x[1m30s]"},
      {"x[1.5]", "x[1s500ms]"},
      {"x[5m] offset -1h @ 1.5", "x[5m] @ 1.500 offset -1h"},
      {"x @ END()", "x @ end()"},
      {"(a + b)[1h:] offset 1w", "(a + b)[1h:] offset 1w"},
      {"(-a)[1h:60s]", "(-a)[1h:1m]"},
      {"SUM(x) BY (b, a, b,)", "sum by (a, b) (x)"},
      {"sum by () (x)", "sum(x)"},
      {"sum without () (x)", "sum without () (x)"},
      {R"(topk by ("a.b", "c") (3, x))", R"(topk by ("a.b", c) (3, x))"},
      {"a > BOOL ignoring () b", "a > bool b"},
      {"a * on () group_left b", "a * on () group_left () b"},
      {"a / ignoring (x) group_right (y) (b + c)", "a / ignoring (x) group_right (y) (b + c)"},
      {"+(a)", "a"},
      {"- -a", "-(-a)"},
  };
  for (const auto& [query, canonical] : kCases) {
    EXPECT_EQ(reprinted(query), canonical);
    EXPECT_EQ(reprinted(canonical), canonical);
  }
}

TEST(Parser, BindsOperatorsAsPrometheusDoes) {
  struct Case {
    const char* bare;
    const char* means;
    const char* never;
  };
  constexpr Case kCases[] = {
      {"a - b - c", "(a - b) - c", "a - (b - c)"},
      {"a + b * c", "a + (b * c)", "(a + b) * c"},
      {"a % b atan2 c", "(a % b) atan2 c", "a % (b atan2 c)"},
      {"a ^ b ^ c", "a ^ (b ^ c)", "(a ^ b) ^ c"},
      {"-2 ^ 2", "-(2 ^ 2)", "(-2) ^ 2"},
      {"-a * b", "(-a) * b", "-(a * b)"},
      {"a ^ -b * c", "(a ^ (-b)) * c", "a ^ -(b * c)"},
      {"a ^ -b ^ c", "a ^ (-(b ^ c))", "a ^ (-b) ^ c"},
      {"a > b + c", "a > (b + c)", "(a > b) + c"},
      {"a and b == c", "a and (b == c)", "(a and b) == c"},
      {"a or b unless c", "a or (b unless c)", "(a or b) unless c"},
      {"a unless b and c", "(a unless b) and c", "a unless (b and c)"},
  };
  for (const auto& [bare, means, never] : kCases) {
    EXPECT_EQ(reprinted(bare), reprinted(means));
    EXPECT_EQ(reprinted(never), never);
    EXPECT_NE(reprinted(bare), never);
  }
}

TEST(Parser, GivesEachExpressionItsType) {
  constexpr std::pair<const char*, ValueType> kCases[] = {
      {"1 > bool time()", ValueType::kScalar}, {"-scalar(x)", ValueType::kScalar},
      {"1 + x", ValueType::kVector},           {"vector(1)", ValueType::kVector},
      {"(x[1m])", ValueType::kMatrix},         {"x[1m:]", ValueType::kMatrix},
      {"('a')", ValueType::kString},
  };
  for (const auto& [query, type] : kCases) EXPECT_EQ((*parse_query(query))->type, type) << query;
}

TEST(Parser, RefusesWithThePlaceAndTheCause) {
  constexpr std::pair<const char*, const char*> kCases[] = {
      {"sum(", "1:5: parse error: unclosed left parenthesis"},
      {"x)", "1:3: parse error: unexpected right parenthesis ')'"},
      {R"(x{a="b")", "1:8: parse error: unexpected end of input inside braces"},
      {"x{a}", R"(1:4: parse error: unexpected "}" in label matching, expected label)"},
      {R"(x{a="b" c="d"})", R"(1:9: parse error: unexpected identifier "c" in label matching, expected)"},
      {R"(x{a=~"("})", "1:3: parse error: error parsing regexp: missing closing ): `(`"},
      {R"({a=~".*"})", "1:1: parse error: vector selector must contain at least one non-empty"},
      {R"(x{__name__="y"})", R"(1:1: parse error: metric name must not be set twice: "x" or "y")"},
      {R"("abc)", "1:1: parse error: unterminated quoted string"},
      {R"("\q")", "1:1: parse error: unknown escape sequence U+0071 'q'"},
      {"x[5m", "1:5: parse error: unclosed left bracket"},
      {"x[0s]", "1:3: parse error: duration must be greater than 0"},
      {"x[1.5h]", R"(1:3: parse error: unknown unit "." in duration "1.5h")"},
      {"rate(x)[5m]", "1:8: parse error: ranges only allowed for vector selectors"},
      {"x offset 1m [5m]", "1:13: parse error: no offset modifiers allowed before range"},
      {"x offset 1m offset 2m", "1:1: parse error: offset may not be set multiple times"},
      {"(x) offset 1m", "1:1: parse error: offset modifier must be preceded by an instant vector"},
      {"x @ Inf", "1:1: parse error: timestamp out of bounds for @ modifier: +Inf"},
      {"x[5m][1h:]", "1:1: parse error: subquery is only allowed on instant vector, got matrix"},
      {R"(-"a")", "1:1: parse error: unary expression only allowed on expressions of type"},
      {"1 > 2", "1:3: parse error: comparisons between scalars must use BOOL modifier"},
      {"a + bool b", "1:3: parse error: bool modifier can only be used on comparison operators"},
      {"1 and x", R"(1:1: parse error: set operator "and" not allowed in binary scalar)"},
      {"a and on (x) group_left b", R"(1:1: parse error: no grouping allowed for "and" operation)"},
      {"a * on (x) group_left (x) b",
       R"(1:3: parse error: label "x" must not occur in ON and GROUP clause at once)"},
      {"1 + on (x) y", "1:1: parse error: vector matching only allowed between instant vectors"},
      {"x[5m] + 1", "1:1: parse error: binary expression must contain only scalar and instant"},
      {"nope(x)", R"(1:1: parse error: unknown function with name "nope")"},
      {"rate(x)", R"(1:6: parse error: expected type range vector in call to function "rate",)"},
      {"round(x, 1, 2)", R"(1:1: parse error: expected at most 2 argument(s) in call to "round", got 3)"},
      {"abs(x,)", "1:6: parse error: trailing commas not allowed in function call args"},
      {"topk(x)", "1:1: parse error: wrong number of arguments for aggregate expression"},
      {"count_values(1, x)", "1:14: parse error: expected type string in aggregation parameter, got"},
      {"a $ b", "1:3: parse error: unexpected character: '$'"},
  };
  for (const auto& [query, message] : kCases) {
    const Result<ExprPtr> expr = parse_query(query);
    ASSERT_FALSE(expr.ok()) << query;
    EXPECT_EQ(expr.error().code, ErrorCode::kBadData) << query;
    EXPECT_THAT(expr.error().message, testing::StartsWith(message)) << query;
  }
}

TEST(Parser, TakesOnlyItsVersionsSyntax) {
  for (const char* query : {R"({"a.b"})", R"(x{"a"="b"})", R"(sum by ("a") (x))", "x[60]", "x offset 60",
                            "1m + 1", "1_000", "histogram_avg(x)"}) {
    EXPECT_TRUE(parse_query(query).ok()) << query;
    EXPECT_FALSE(parse_query(query, kOld).ok()) << query;
  }
  EXPECT_TRUE(parse_query("holt_winters(x[5m], 0.5, 0.5)", kOld).ok());
  EXPECT_FALSE(parse_query("holt_winters(x[5m], 0.5, 0.5)").ok());
}

TEST(Parser, PrintsWhatAnOldVersionCanReadBack) {
  for (const char* query :
       {"x[1500ms] offset 90s @ 12.5", "1e21 + 1e-7", R"(sum by (on, sum) ({__name__="by"}))"}) {
    ASSERT_TRUE(parse_query(query, kOld).ok()) << query;
    EXPECT_EQ(reprinted(reprinted(query, kOld), kOld), reprinted(query));
  }
}

TEST(Parser, LeavesWhatAFlagMightEnableToPrometheus) {
  for (const char* query : {"limit_ratio(0.5, x)", "info(x)", "rate(x[5m] anchored)", "x[step()]",
                            "a + fill(0) b", "x[5m] smoothed", "x </ 2"}) {
    const Result<ExprPtr> expr = parse_query(query, kNewestKnownVersion);
    ASSERT_FALSE(expr.ok()) << query;
    EXPECT_EQ(expr.error().code, ErrorCode::kUnsupported) << query;
  }
}

TEST(Parser, BoundsNestingOfEveryKind) {
  constexpr std::pair<const char*, const char*> kLayers[] = {
      {"(", ")"}, {"-", ""}, {"abs(", ")"}, {"", "+x"}, {"x^", ""}};
  for (const auto& [before, after] : kLayers) {
    EXPECT_TRUE(parse_query(repeated(before, 200) + "x" + repeated(after, 200)).ok()) << before << after;
    const Result<ExprPtr> deep = parse_query(repeated(before, 100'000) + "x" + repeated(after, 100'000));
    ASSERT_FALSE(deep.ok()) << before << after;
    EXPECT_EQ(deep.error().code, ErrorCode::kTooLarge) << before << after;
  }
}

}  // namespace
}  // namespace sketchcar
