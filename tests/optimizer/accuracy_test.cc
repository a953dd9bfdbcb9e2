#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "optimizer/accuracy/accuracy_model.h"
#include "optimizer/accuracy/budget.h"
#include "optimizer/accuracy/sizing.h"
#include "optimizer/explain/bound_json.h"

namespace sketchcar {
namespace {

using Kind = Operation::Kind;
using Reason = Rejection::Reason;
using enum ErrorMetric;

Operand off_by(ErrorMetric metric, double bound, Sign sign = Sign::kNonNegative) {
  return {{{{metric, Bound::constant(bound)}}, Bound::constant(0.001), {"a sketch"}}, sign};
}
Operand exact() { return {{}, Sign::kNonNegative}; }

OrRejection<ValueGuarantee> compose(const Operation& operation, const std::vector<Operand>& inputs) {
  StandardAccuracyModel model;
  model.register_lipschitz("triple", 3);
  return model.compose(operation, inputs);
}

std::optional<Reason> reason_of(const std::optional<Rejection>& rejection) {
  return rejection ? std::optional(rejection->reason) : std::nullopt;
}

TEST(BoundJson, EveryKindReadsBackAsItWasWritten) {
  const Bound third = Bound::constant(1.0 / 3);
  const Bound known =
      Bound::union_bound({Bound::scaled(0.1, Bound::sum({third, Bound::product({third, Bound()})})),
                          Bound::max({third, third})});
  for (const Bound& bound : {Bound(), known, Bound::product({known, Bound::unknown("l1")})}) {
    const Result<Bound> read = parse_bound(render_json(bound));
    ASSERT_TRUE(read.ok()) << read.error().message;
    EXPECT_EQ(read->to_string(), bound.to_string());
    EXPECT_EQ(read->evaluate(), bound.evaluate());
  }
}

TEST(BoundJson, ADamagedFormulaIsNeverZero) {
  for (const char* json : {"", "[]", R"({"kind": "mean"})", R"({"kind": "sum"})", R"({"kind": "unknown"})",
                           R"({"kind": "constant", "value": null})", R"({"kind": "constant", "value": -1})",
                           R"({"kind": "scaled", "factor": 2})", R"({"kind": "max", "operands": [1]})"}) {
    EXPECT_FALSE(parse_bound(json).ok()) << json;
  }
}

TEST(Bound, EvaluatesUnlessAnUnknownIsReachable) {
  const Bound a = Bound::constant(0.5);
  const Bound b = Bound::constant(0.75);
  const Bound unknown = Bound::unknown("l1");
  const std::pair<Bound, std::optional<double>> cases[] = {
      {Bound(), 0},
      {Bound::sum({a, b}), 1.25},
      {Bound::product({a, b}), 0.375},
      {Bound::scaled(4, a), 2},
      {Bound::max({b, a}), 0.75},
      {Bound::union_bound({a, b}), 1},
      {Bound::max({a, unknown}), std::nullopt},
      {Bound::product({Bound(), unknown}), std::nullopt},
      {Bound::scaled(0, unknown), std::nullopt},
  };
  for (const auto& [bound, value] : cases) EXPECT_EQ(bound.evaluate(), value) << bound.to_string();
  EXPECT_EQ(Bound::sum({a, Bound::scaled(2, unknown)}).to_string(), "sum(0.5, 2 * unknown(l1))");
}

TEST(AccuracyModel, ComposesByRule) {
  struct Case {
    Operation operation;
    std::vector<Operand> inputs;
    ErrorMetric metric;
    double bound;
    double delta;
  };
  const Case cases[] = {
      {{Kind::kSketch, "an exact input adds nothing"}, {exact(), off_by(kRank, 0.1)}, kRank, 0.1, 0.001},
      {{Kind::kMultiply, "an exact factor"},
       {exact(), off_by(kRelative, 0.1, Sign::kMixed)},
       kRelative,
       0.1,
       0.001},
      {{Kind::kSketch, "absolute bounds add"},
       {off_by(kAbsolute, 2), off_by(kAbsolute, 3)},
       kAbsolute,
       5,
       0.002},
      {{Kind::kSubtract, "also in a difference"},
       {off_by(kAbsolute, 2), off_by(kAbsolute, 3)},
       kAbsolute,
       5,
       0.002},
      {{Kind::kSketch, "relative ones compound"},
       {off_by(kRelative, 0.1), off_by(kRelative, 0.2)},
       kRelative,
       0.32,
       0.002},
      {{Kind::kDivide, "a ratio"}, {off_by(kRelative, 0.1), off_by(kRelative, 0.2)}, kRelative, 0.375, 0.002},
      {{Kind::kLipschitz, "triple"}, {off_by(kAbsolute, 2)}, kAbsolute, 6, 0.001},
      {{Kind::kSum, "a sum of absolutes", 10}, {off_by(kAbsolute, 2)}, kAbsolute, 20, 0.01},
      {{Kind::kAdd, "one sign"}, {off_by(kRelative, 0.1), off_by(kRelative, 0.2)}, kRelative, 0.2, 0.002},
      {{Kind::kExtreme, "a maximum", 5}, {off_by(kRelative, 0.1, Sign::kMixed)}, kRelative, 0.1, 0.005},
      {{Kind::kTopk, "membership", 5}, {off_by(kRelative, 0.1)}, kTopkMembership, 0, 0.005},
      {{Kind::kSketch, "value beside rank"},
       {off_by(kRelative, 0.1), off_by(kRank, 0.2)},
       kRelative,
       0.1,
       0.002},
      {{Kind::kSketch, "rank beside value"}, {off_by(kRelative, 0.1), off_by(kRank, 0.2)}, kRank, 0.2, 0.002},
  };
  for (const auto& [operation, inputs, metric, bound, delta] : cases) {
    SCOPED_TRACE(operation.name);
    const auto guarantee = std::get<ValueGuarantee>(compose(operation, inputs));
    EXPECT_NEAR(*guarantee.bounds.at(metric).evaluate(), bound, 1e-12);
    EXPECT_NEAR(*guarantee.delta.evaluate(), delta, 1e-12);
    EXPECT_EQ(guarantee.provenance.front(), "a sketch");
  }
  EXPECT_TRUE(std::get<ValueGuarantee>(compose({Kind::kOther, "rate"}, {exact()})).is_exact());
}

TEST(AccuracyModel, FailsClosed) {
  struct Case {
    Operation operation;
    std::vector<Operand> inputs;
    Reason reason = Reason::kUnsupportedComposition;
  };
  const Operand relative = off_by(kRelative, 0.1);
  const Case cases[] = {
      {{Kind::kAdd, "different metrics"}, {relative, off_by(kAbsolute, 1)}},
      {{Kind::kSketch, "rank over rank"}, {off_by(kRank, 0.1), off_by(kRank, 0.1)}},
      {{Kind::kSum, "a sum of ranks"}, {off_by(kRank, 0.1)}},
      {{Kind::kOther, "rate"}, {relative}},
      {{Kind::kSubtract, "a difference"}, {relative, relative}},
      {{Kind::kLipschitz, "unregistered"}, {off_by(kAbsolute, 1)}},
      {{Kind::kSum, "mixed signs"}, {off_by(kRelative, 0.1, Sign::kMixed)}},
      {{Kind::kAdd, "opposite signs"}, {relative, off_by(kRelative, 0.1, Sign::kNonPositive)}},
      {{Kind::kDivide, "a divisor that may vanish"}, {relative, off_by(kRelative, 1)}},
      {{Kind::kSum, "no known sign"},
       {off_by(kRelative, 0.1, Sign::kUnknown)},
       Reason::kMissingInputGuarantee},
      {{Kind::kSketch, "nor here"},
       {off_by(kRelative, 0.1, Sign::kUnknown), relative},
       Reason::kMissingInputGuarantee},
  };
  for (const auto& [operation, inputs, reason] : cases) {
    SCOPED_TRACE(operation.name);
    EXPECT_EQ(std::get<Rejection>(compose(operation, inputs)).reason, reason);
  }
}

TEST(AccuracyModel, ChecksEachPartOfTheTarget) {
  const ValueGuarantee relative = off_by(kRelative, 0.01).guarantee;
  EXPECT_EQ(reason_of(check_target(relative, {0.01, 0, 0.01})), std::nullopt);
  EXPECT_EQ(reason_of(check_target({}, {})), std::nullopt);
  EXPECT_EQ(reason_of(check_target(relative, {})), Reason::kTargetNotSatisfied);
  EXPECT_EQ(reason_of(check_target(relative, {0.009, 0.5, 0.01})), Reason::kTargetNotSatisfied);
  EXPECT_EQ(reason_of(check_target(relative, {0.01, 0, 0.0001})), Reason::kTargetNotSatisfied);
  EXPECT_EQ(reason_of(check_target(off_by(kRank, 0.01).guarantee, {0.4, 0, 0.01})),
            Reason::kTargetNotSatisfied);
  const auto over_unknown = compose({Kind::kExtreme, "max", std::nullopt}, {off_by(kRelative, 0.01)});
  EXPECT_EQ(reason_of(check_target(std::get<ValueGuarantee>(over_unknown), {0.1, 0, 0.1})),
            Reason::kMissingInputGuarantee);
}

TEST(Budget, SplitsTheTargetAmongLayers) {
  const AccuracyTarget target{0.21, 0, 0.01};
  EXPECT_EQ(EvenBudgetAllocator().propose(target, 1).size(), 1);
  const std::vector<BudgetSplit> splits = EvenBudgetAllocator().propose(target, 2);
  ASSERT_EQ(splits.size(), 3);
  EXPECT_EQ(splits[0].shares, std::vector(2, target));
  EXPECT_EQ(splits[1].shares, std::vector(2, AccuracyTarget{0.105, 0, 0.005}));
  EXPECT_NEAR(splits[2].shares[1].relative, 0.1, 1e-12);
}

TEST(Sizing, CountMinMeetsItsConstraintOrIsRejected) {
  struct Case {
    ResultProfile profile;
    std::uint32_t width;
    std::optional<Reason> reason;
  };
  const Case cases[] = {
      {{.l1 = 1000, .smallest = 100}, 4096, std::nullopt},
      {{.l1 = 3800, .smallest = 1}, 1 << 20, std::nullopt},
      {{.l1 = 3900, .smallest = 1}, 1 << 20, Reason::kTargetNotSatisfied},
      {{.l1 = 1000, .smallest = 0}, 1 << 20, Reason::kTargetNotSatisfied},
      {{.l1 = 1000, .smallest = -1}, 1 << 20, Reason::kTargetNotSatisfied},
      {{.l1 = 1000}, 1 << 20, Reason::kMissingInputGuarantee},
      {{.smallest = 100}, 1 << 20, Reason::kMissingInputGuarantee},
  };
  const AccuracyTarget target{0.01, 0, 0.01};
  for (const auto& [profile, width, reason] : cases) {
    const SketchParams params = size_sketch(Family::kCountMin, target, {profile});
    EXPECT_EQ(params.width, width);
    EXPECT_EQ(params.depth, 5);
    const auto local = local_guarantee(params, {profile});
    const auto* guarantee = std::get_if<ValueGuarantee>(&local);
    EXPECT_EQ(reason_of(guarantee ? check_target(*guarantee, target) : std::get<Rejection>(local)), reason);
    if (reason) continue;
    EXPECT_DOUBLE_EQ(*guarantee->bounds.at(kFrequency).evaluate(),
                     std::numbers::e / width * *profile.l1 / *profile.smallest);
  }
  EXPECT_EQ(size_sketch(Family::kCountMin, {0.01, 0, 0.3}, {cases[0].profile}).depth, 3);
}

}  // namespace
}  // namespace sketchcar
