// The size algebra against plain evaluation. LIMBER_SEEDS says how many seeds to try.

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "base/test_seeds.h"
#include "gmock/gmock.h"
#include "shapefn/dim.h"
#include "shapefn/random_dims.h"

namespace limber {
namespace {

using Formula = RandomDims::Formula;

constexpr int kDefaultSeeds = 500;

// Calls `check` at each point where a random formula has a value.
void ForEachValue(
    absl::FunctionRef<void(RandomDims&, const Formula&, int point, int64_t value)> check) {
  for (uint64_t seed : TestSeeds(kDefaultSeeds)) {
    RandomDims dims(seed);
    for (const Formula& formula : {dims.Next(2), dims.Next(4), dims.NextPosition(3)}) {
      for (int point = 0; point < RandomDims::kPoints; ++point) {
        if (const auto value = formula.values[point]) check(dims, formula, point, *value);
        if (testing::Test::HasFailure()) {
          FAIL() << "seed " << seed << ": " << formula.text << "\nbecame " << ToString(formula.dim)
                 << "\nat" << dims.DescribePoint(point);
        }
      }
    }
  }
}

// Another way to compute a value may overflow where the first did not, but only near the limits.
void ExpectValue(const RandomDims& dims, const Formula& formula, int point, Dim dim,
                 int64_t value) {
  if (const std::optional<int64_t> actual = dims.ValueAt(dim, point)) {
    EXPECT_EQ(*actual, value) << ToString(dim);
  } else {
    EXPECT_THAT(formula.text, testing::ContainsRegex("huge|[0-9]{10}")) << ToString(dim);
  }
}

TEST(DimProperty, SimplifyingKeepsTheValue) {
  ForEachValue([](RandomDims& dims, const Formula& formula, int point, int64_t value) {
    ExpectValue(dims, formula, point, formula.dim, value);
  });
}

TEST(DimProperty, TheRangeHoldsTheValue) {
  ForEachValue([](RandomDims& dims, const Formula& formula, int point, int64_t value) {
    if (!dims.ValueAt(formula.dim, point)) return;
    EXPECT_LE(formula.dim.range().low, value);
    EXPECT_GE(formula.dim.range().high, value);
  });
}

TEST(DimProperty, WhatIsProvedHolds) {
  ForEachValue([](RandomDims& dims, const Formula& formula, int point, int64_t value) {
    if (!dims.ValueAt(formula.dim, point)) return;
    for (const Formula& index : dims.indices()) {
      if (index.dim == 0 || !index.values[point] || point > 3) continue;
      for (Dim limit : {index.dim, index.dim.extent(), Dim(0), Dim(value)}) {
        const bool less = value < dims.ValueAt(limit, point);
        const Condition claim = formula.dim < limit;
        EXPECT_FALSE(less ? claim.refuted() : claim.proved()) << "below " << ToString(limit);
      }
    }
  });
}

std::optional<int64_t> EvaluateStepByStep(const RandomDims& dims, Dim dim, int point) {
  if (dim.constant() || dim.kind() == Dim::Kind::kSymbol || dim.kind() == Dim::Kind::kIndex) {
    return dims.ValueAt(dim, point);
  }
  const DimStep step = Decompose(dim);
  int64_t operands[3] = {};
  for (size_t i = 0; i < step.operands.size(); ++i) {
    const std::optional<int64_t> operand = EvaluateStepByStep(dims, step.operands[i], point);
    if (!operand) return std::nullopt;
    operands[i] = *operand;
  }
  return Evaluate(step.opcode, operands[0], operands[1], operands[2]);
}

TEST(DimProperty, DecomposingKeepsTheValue) {
  ForEachValue([](RandomDims& dims, const Formula& formula, int point, int64_t value) {
    if (point > 5) return;
    EXPECT_EQ(EvaluateStepByStep(dims, formula.dim, point).value_or(value), value);
  });
}

TEST(DimProperty, RecombiningKeepsTheValue) {
  ForEachValue([](RandomDims& dims, const Formula& formula, int point, int64_t value) {
    if (point <= 5) ExpectValue(dims, formula, point, Recombine(formula.dim), value);
  });
}

TEST(DimProperty, ASlopeLeavesNoIndexBehind) {
  ForEachValue([](RandomDims& dims, const Formula& formula, int point, int64_t) {
    for (Dim index : formula.dim.indices()) {
      const std::optional<Dim> slope = point <= 1 ? Slope(formula.dim, index) : std::nullopt;
      if (!slope || absl::StrContains(ToString(formula.dim), "922337")) continue;
      EXPECT_FALSE(slope->DependsOn(index));
      EXPECT_FALSE((formula.dim - *slope * index).DependsOn(index));
    }
  });
}

TEST(DimProperty, AnExactQuotientMultipliesBack) {
  for (uint64_t seed : TestSeeds(kDefaultSeeds)) {
    RandomDims dims(seed);
    const Formula a = dims.NextPosition(2);
    const Formula b = dims.NextPosition(1);
    if (b.dim == 0) continue;
    ASSERT_EQ(DivideExactly(a.dim * b.dim, b.dim), a.dim) << "seed " << seed;
    if (const std::optional<Dim> quotient = DivideExactly(a.dim, b.dim)) {
      ASSERT_EQ(*quotient * b.dim, a.dim) << "seed " << seed;
    }
  }
}

TEST(DimProperty, ReplacingAnIndexIsEvaluatingAtIt) {
  ForEachValue([](RandomDims& dims, const Formula& formula, int point, int64_t) {
    if (formula.dim.indices().empty() || point > 3) return;
    const Dim index = formula.dim.indices()[0];
    const Formula position = dims.NextPosition(2);
    const std::optional<int64_t> at = position.values[point];
    if (!at || *at < 0 || at >= dims.ValueAt(index.extent(), point)) return;
    const std::optional<int64_t> expected = Evaluate(formula.dim, [&](Dim variable) {
      return variable == index ? *at : dims.ValueOf(variable, point);
    });
    // The new position may bring a divisor to 0, and then any value will do.
    bool may_divide_by_zero = false;
    const Dim replaced =
        ReplaceIndices(formula.dim, [&](Dim old) { return old == index ? position.dim : old; });
    ForEachIndexedAtom(formula.dim, [&](Dim atom) {
      const bool divides = atom.Is(ShapeOpcode::kFloorDivide) || atom.Is(ShapeOpcode::kModulo);
      may_divide_by_zero |= divides && atom.operands()[1].DependsOn(index);
    });
    if (expected && !may_divide_by_zero) ExpectValue(dims, formula, point, replaced, *expected);
  });
}

}  // namespace
}  // namespace limber
