#include "compiler/ops/elementwise.h"

#include <cmath>
#include <numbers>

#include "base/float_format.h"
#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/element_functions.h"
#include "compiler/ops/special_functions.h"

namespace limber::torch_import {
namespace {

using enum Promotion;

Adapter Unary(Promotion promotion, Expr (*function)(Expr)) {
  return [=](Builder& op, AtenNode& node) {
    return Pointwise(op, node, {node.self()}, promotion,
                     [&](const Elements& x) { return function(x[0]); });
  };
}

template <Math kFunction>
Expr Call(Expr x) {
  return Apply(kFunction, {x});
}

// Integers are round already.
template <Expr (*kRound)(Expr)>
Expr Rounded(Expr x) {
  return IsFloat(x.dtype()) ? kRound(x) : x;
}

Outputs AdaptRound(Builder& op, AtenNode& node) {
  const int64_t decimals = node.Int("decimals", 0);
  return Pointwise(op, node, {node.self()}, kCommon, [&](const Elements& x) {
    return decimals == 0 ? Rounded<Round>(x[0]) : RoundToDecimals(x[0], decimals);
  });
}

Outputs AdaptLogit(Builder& op, AtenNode& node) {
  const double margin = node.Float("eps", -1);
  return Pointwise(op, node, {node.self()}, kReal, [&](const Elements& x) {
    const Expr p = margin < 0 ? x[0] : Clamp(x[0], margin, 1 - margin);
    return Log(p / (1 - p));
  });
}

Outputs AdaptNanToNum(Builder& op, AtenNode& node) {
  if (!IsFloat(node.dtype())) {
    node.TakeAll();
    return node.self();
  }
  const double largest = LargestFinite(node.dtype());
  return Pointwise(op, node,
                   {node.self(), node.Number("nan", 0.0), node.Number("posinf", largest),
                    node.Number("neginf", -largest)},
                   kCommon,
                   [](const Elements& x) { return ReplaceNonFinite(x[0], x[1], x[2], x[3]); });
}

Expr Angle(Expr x) { return Select(IsNan(x), x, Cast(x.dtype(), x < 0) * std::numbers::pi); }

const AtenFamily kFamily(
    "Element-wise",
    {
        {"abs absolute", Unary(kCommon, Abs)},
        {"acos arccos", Unary(kReal, Call<Math::acos>)},
        {"acosh arccosh", Unary(kReal, Call<Math::acosh>)},
        {"angle", Unary(kReal, Angle)},
        {"asin arcsin", Unary(kReal, Call<Math::asin>)},
        {"asinh arcsinh", Unary(kReal, Call<Math::asinh>)},
        {"atan arctan", Unary(kReal, Call<Math::atan>)},
        {"atanh arctanh", Unary(kReal, Call<Math::atanh>)},
        {"bitwise_not", Unary(kCommon, [](Expr x) { return ~x; })},
        {"ceil", Unary(kCommon, Rounded<Ceil>)},
        {"cos", Unary(kReal, Cos)},
        {"cosh", Unary(kReal, Call<Math::cosh>)},
        {"deg2rad", Unary(kReal, [](Expr x) { return x * (std::numbers::pi / 180); })},
        {"erf special_erf", Unary(kReal, Erf)},
        {"erfc special_erfc", Unary(kReal, Erfc)},
        {"exp", Unary(kReal, Exp)},
        {"exp2 special_exp2", Unary(kReal, [](Expr x) { return Pow(2, x); })},
        {"expm1 special_expm1", Unary(kReal, Expm1)},
        {"floor", Unary(kCommon, Rounded<Floor>)},
        {"frac", Unary(kCommon, [](Expr x) { return x - Truncate(x); })},
        {"isfinite", Unary(kCommon, [](Expr x) { return IsFinite(AsReal(x)); })},
        {"isinf", Unary(kCommon, [](Expr x) { return IsInfinite(AsReal(x)); })},
        {"isnan", Unary(kCommon, IsNan)},
        {"isneginf", Unary(kCommon, [](Expr x) { return Eq(AsReal(x), -INFINITY); })},
        {"isposinf", Unary(kCommon, [](Expr x) { return Eq(AsReal(x), INFINITY); })},
        {"isreal", Unary(kBool, [](Expr) { return Expr(Condition(true)); })},
        {"log", Unary(kReal, Log)},
        {"log10",
         Unary(kReal, [](Expr x) { return Log(Cast(DType::kFloat64, x)) / std::numbers::ln10; })},
        {"log1p special_log1p", Unary(kReal, Log1p)},
        // In float64, so that a power of two gives a whole number once rounded.
        {"log2",
         Unary(kReal, [](Expr x) { return Log(Cast(DType::kFloat64, x)) / std::numbers::ln2; })},
        {"logical_not", Unary(kBool, [](Expr x) { return !x; })},
        {"logit special_logit", AdaptLogit},
        {"nan_to_num", AdaptNanToNum},
        {"neg negative", Unary(kCommon, [](Expr x) { return -x; })},
        {"rad2deg", Unary(kReal, [](Expr x) { return x * (180 / std::numbers::pi); })},
        {"reciprocal", Unary(kReal, [](Expr x) { return 1 / x; })},
        {"round special_round", AdaptRound},
        {"rsqrt", Unary(kReal, [](Expr x) { return 1 / Sqrt(x); })},
        {"sign sgn",
         Unary(kCommon,
               [](Expr x) { return Cast(DType::kInt32, x > 0) - Cast(DType::kInt32, x < 0); })},
        {"signbit", Unary(kCommon, SignBit)},
        {"sin", Unary(kReal, Sin)},
        {"sinc special_sinc", Unary(kReal, Sinc)},
        {"sinh", Unary(kReal, Call<Math::sinh>)},
        {"special_ndtr",
         Unary(kReal, [](Expr x) { return (1 + Erf(x / std::numbers::sqrt2)) / 2; })},
        {"sqrt", Unary(kReal, Sqrt)},
        {"square",
         Unary(kCommon, [](Expr x) { return x.dtype() == DType::kBool ? x : Square(x); })},
        {"tan", Unary(kReal, Call<Math::tan>)},
        {"trunc fix", Unary(kCommon, Rounded<Truncate>)},
    });

}  // namespace
}  // namespace limber::torch_import
