#include "compiler/ir/expr.h"

#include <cmath>

#include "compiler/ir/index_map.h"
#include "compiler/ir/model_error.h"
#include "compiler/ir/rewrite.h"
#include "compiler/text/printer.h"
#include "gmock/gmock.h"

namespace limber {
namespace {

using enum DType;

Expr Unknown(DType dtype) { return Value(Type{dtype, {}})[{}]; }
Scalar Integer(DType dtype, int64_t value) { return Scalar::FromInteger(dtype, value); }

TEST(Fold, IntegersWrapAndNeverTrap) {
  EXPECT_EQ(Fold(Op::kAdd, kInt8, {Integer(kInt8, 127), Integer(kInt8, 1)}).integer(), -128);
  EXPECT_EQ(Fold(Op::kDivide, kInt64, {Lowest(kInt64), Integer(kInt64, -1)}), Lowest(kInt64));
  EXPECT_EQ(Fold(Op::kRemainder, kInt32, {Integer(kInt32, -7), Integer(kInt32, 2)}).integer(), -1);
  EXPECT_EQ(Fold(Op::kShiftLeft, kUInt8, {Integer(kUInt8, 1), Integer(kUInt8, 8)}).integer(), 0);
  EXPECT_EQ(Fold(Op::kShiftRight, kInt8, {Integer(kInt8, -2), Integer(kInt8, -1)}).integer(), -1);
}

TEST(Fold, AFloatSaturatesAndThenWraps) {
  EXPECT_EQ(Scalar::FromReal(kInt32, 1e30), Highest(kInt32));
  EXPECT_EQ(Scalar::FromReal(kInt32, NAN).integer(), 0);
  EXPECT_EQ(Scalar::FromReal(kUInt8, 257.9).integer(), 1);
  EXPECT_EQ(Scalar::FromReal(kUInt64, 1e19).bits, 10'000'000'000'000'000'000U);
}

TEST(Expr, OperandsAgreeInType) {
  EXPECT_EQ((Unknown(kInt8) + 1).dtype(), kInt8);
  EXPECT_EQ((Unknown(kFloat16) * 2).dtype(), kFloat32);
  EXPECT_EQ(Select(Unknown(kBool), Unknown(kFloat16), 0).dtype(), kFloat16);
  EXPECT_THROW(Unknown(kInt32) + Unknown(kInt64), ModelError);
  EXPECT_THROW(Unknown(kInt32) * 0.5, ModelError);
  EXPECT_THROW(Sqrt(Unknown(kInt32)), ModelError);
}

TEST(Expr, OnlyExactIdentitiesApply) {
  const Expr real = Unknown(kFloat32);
  const Expr integer = Unknown(kInt32);
  EXPECT_EQ(integer + 0, integer);
  EXPECT_EQ(real * 1, real);
  EXPECT_NE(real + 0, real);  // -0 + 0 is 0
  EXPECT_NE(real - -0.0, real);
  EXPECT_NE(Cast(kFloat32, Cast(kFloat16, real)), real);
}

TEST(Expr, ArithmeticOnSizesAgreesWithFold) {
  const Dim a = Dim::Symbol("a", Range{});
  const Dim b = Dim::Symbol("b");
  int compared = 0;
  for (const ScalarOpInfo& info : kScalarOps) {
    if (info.arity != 2 && info.op != Op::kAbs && info.op != Op::kNegate) continue;
    const Expr symbolic = info.arity == 1 ? Apply(info.op, {a}) : Apply(info.op, {a, b});
    const std::optional<Dim> size = symbolic.size();
    if (!size) continue;
    ++compared;
    for (int64_t x = -7; x <= 7; ++x) {
      for (int64_t y = 1; y <= 4; ++y) {
        EXPECT_EQ(
            Evaluate(*size, [&](Dim symbol) { return symbol == a ? x : y; }),
            Fold(info.op, symbolic.dtype(), {Integer(kInt64, x), Integer(kInt64, y)}).integer())
            << info.name << " " << x << " " << y;
      }
    }
  }
  EXPECT_EQ(compared, 12);
}

TEST(Expr, AHashOfPositionsWrapsAroundAndIsNoSize) {
  const Expr position = Dim::Index(0, Dim::Symbol("n"));
  EXPECT_TRUE((position * 384).size());
  EXPECT_FALSE((position * 0x1e3779b97f4a7c15).size());
}

TEST(Substitute, SkipsTheSideOfAnIfThatIsRuledOut) {
  const Dim n = Dim::Symbol("n");
  const Value x(Type{kFloat32, {n}});
  const Expr at = LoopIndex({n + 1})[0];
  const Expr padded = If(at < n, x[{at}], 0);
  EXPECT_EQ(Print(ElementAt(padded, {n + 1}, LoopIndex({n}))), "v0[i0]");
  EXPECT_EQ(Print(ElementAt(padded, {n + 1}, {n})), "f32(0.0)");
}

TEST(Substitute, SpellsOutASizeAtAnIndexFromData) {
  const Dim i = Dim::Index(0, Dim::Symbol("n"));
  EXPECT_EQ(Print(Substitute(3 * i + 1, {i}, {Unknown(kInt32)})), "1 + 3 * i64(v0[])");
}

}  // namespace
}  // namespace limber
