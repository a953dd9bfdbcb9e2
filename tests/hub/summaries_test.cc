// The sketches that sites send in place of their rows.

#include <gmock/gmock.h>
#include <random>

#include "tests/hub/world.h"

#include "precompute/sketches/seeding.h"

namespace sketchcar::testing {
namespace {

constexpr Millis kEnd = kEpoch + 8 * kMinute;
constexpr Grid kSteps{kEpoch + 6 * kMinute, kMinute, 2};

/// `level` for some of the users, of whom other sites have many too. Totals and teams are skewed, but each
/// site ranks the users in its own way.
Dataset users(std::uint64_t seed, int count) {
  std::mt19937_64 dice(seed);
  std::lognormal_distribution<double> noise(0, 0.5);
  Dataset data;
  for (int user = 0; user < count; ++user) {
    if (dice() % 4 == 0) continue;
    const std::string name = fmt::format("{:x}", scramble(static_cast<std::uint64_t>(user)));
    const std::string team =
        fmt::format("t{}", user % 2 == 0 ? user : std::countr_one(static_cast<unsigned>(user)) * 2 - 1);
    std::vector<Sample>& samples = data[Labels{
        {kNameLabel, "level"}, {"user", name}, {"team", team}, {"tier", user % 3 == 0 ? "paid" : "free"}}];
    for (Millis time = kEpoch; time <= kEnd; time += 30 * kSecond)
      samples.push_back({time, 1e6 / (user + 1) * noise(dice)});
  }
  return data;
}

struct SummaryCase {
  const char* name;
  const char* query;
  Family family;
  int users = 4000;
  double relative = 0.1;
  bool is_planned = false;
};

std::ostream& operator<<(std::ostream& out, const SummaryCase& row) { return out << row.name; }

class Summaries : public ::testing::TestWithParam<SummaryCase> {};

TEST_P(Summaries, AreChosenUnaskedKeepTheirBoundAndSaveBytes) {
  const SummaryCase& row = GetParam();
  WorldOptions options{.query = {.target = {.relative = row.relative, .delta = 0.01}, .step = kMinute}};
  if (row.is_planned) options.queries = {row.query};
  World world({users(1, row.users), users(2, row.users), users(3, row.users)}, options);
  world.run_until(kEnd, kMinute);
  world.settings.queries = {{.expr = row.query, .options = options.query}};
  const HubQuery query = plan_hub(world.settings, kVersion3).queries[0];
  EXPECT_EQ((row.is_planned ? query.sketch() : query.split.parts[0].plan.sketch).family, row.family);
  EXPECT_TRUE(world.is_right(row.query, kSteps));
  const std::uint64_t sketched = world.answer_bytes();
  EXPECT_EQ(sketched == 0, row.is_planned);

  options.queries.clear();
  options.query.family = Family::kExact;
  World exact({users(1, row.users), users(2, row.users), users(3, row.users)}, options);
  exact.run_until(kEnd, kMinute);
  EXPECT_TRUE(exact.is_right(row.query, kSteps));
  EXPECT_LT(4 * sketched, exact.answer_bytes());
}

INSTANTIATE_TEST_SUITE_P(
    , Summaries,
    ::testing::ValuesIn(std::vector<SummaryCase>{
        {"TopKeys", "topk(5, sum by (user) (level))", Family::kExact},
        {"KeysAboveALimit", "sum by (user) (level) > 400000", Family::kExact},
        {"PushedTopKeys", "topk(3, sum by (user) (level))", Family::kCountMin, 4000, 0.1, true},
        {"Quantile", "quantile by (tier) (0.9, level)", Family::kDDSketch},
        {"DistinctCount", "count(count by (user) (level))", Family::kHll},
        {"Intersection", "count(count by (user) (level{tier=\"free\"}) and count by (user) (level > 20))",
         Family::kTheta, 12000, 0.25},
        {"Difference", "count(count by (user) (level) unless count by (user) (level{tier=\"paid\"}))",
         Family::kTheta, 12000, 0.25},
    }),
    [](const auto& row) { return row.param.name; });

TEST(Moments, GiveTheExactDeviationInThreeNumbers) {
  World world({users(1, 400), users(2, 400)}, {});
  world.run_until(kEnd, kMinute);
  EXPECT_TRUE(world.is_right("stddev by (tier) (level)", kSteps));
  EXPECT_TRUE(world.ask("stdvar(level)", kSteps)->guarantee.is_exact());
  EXPECT_LT(world.answer_bytes(), 1000);
}

TEST(HeavyKeys, AKeyThatNoSiteRanksHighIsStillFound) {
  std::vector<Dataset> shares;
  shares.reserve(3);
  for (int site = 0; site < 3; ++site) {
    shares.push_back(made_of(600, 8 * kMinute, [site](int key, int /*scrape*/) {
      return key == 599 ? 50 : key / 40 == site ? 100 + key * 0.1 : 1;
    }));
  }
  World world(shares, {});
  world.run_until(kEnd, kMinute);
  EXPECT_TRUE(world.is_right("topk(1, sum by (pod) (level))", kSteps));
}

TEST(SharedGrid, RanksGroupsByDistinctKeysWithinItsBound) {
  const ExprPtr expr = parsed("topk(2, count by (team) (count by (team, user) (level)))");
  const PartPlan plan{
      .expr = expr,
      .length = 1,
      .sketch = choose_summary(expr, {0.1, 0, 0.01}, std::nullopt, 2).value_or(SketchParams())};
  ASSERT_EQ(plan.sketch.family, Family::kHydra);
  const Grid grid{kEnd, 1, 1};
  Dataset all;
  std::vector<Piece> pieces;
  for (const std::uint64_t seed : {1, 2}) {
    const Dataset own = users(seed, 20'000);
    all.insert(own.begin(), own.end());
    const Answer rows = truth(own, "count by (team, user) (level)", grid);
    pieces.push_back(*summary_of(plan)->summarise({plan, grid, rows.matrix, {}}));
  }
  KeyHashes contenders;
  const Result<Matrix> merged = summary_of(plan)->merge({*expr, plan.sketch, grid, pieces, contenders});
  ASSERT_TRUE(merged.ok()) << merged.error().message;
  const Matrix expected = truth(all, "topk(2, count by (team) (count by (team, user) (level)))", grid).matrix;
  ASSERT_EQ(merged->rows(), 2);
  for (std::size_t row = 0; row < 2; ++row) {
    EXPECT_EQ(merged->labels(row), expected.labels(row));
    EXPECT_LE(merged->row(row).low[0], expected.row(row).values[0]);
    EXPECT_GE(merged->row(row).high[0], expected.row(row).values[0]);
    EXPECT_LT(merged->row(row).high[0], 1.25 * merged->row(row).low[0]);
  }
  EXPECT_LE(merged->doubt.delta, 0.01);
}

}  // namespace

}  // namespace sketchcar::testing
