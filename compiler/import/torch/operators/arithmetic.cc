#include "compiler/ops/arithmetic.h"

#include <numbers>

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/element_functions.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/special_functions.h"

namespace limber::torch_import {
namespace {

using enum Promotion;

Value Combine(Builder& op, AtenNode& node, Promotion promotion,
              absl::FunctionRef<Expr(Expr, Expr)> function) {
  return Pointwise(op, node, {node.Get("self"), node.Get("other")}, promotion,
                   [&](const Elements& x) { return function(x[0], x[1]); });
}

Adapter Binary(Promotion promotion, Expr (*function)(Expr, Expr)) {
  return [=](Builder& op, AtenNode& node) { return Combine(op, node, promotion, function); };
}

template <Op kOp>
Expr Do(Expr a, Expr b) {
  return Apply(kOp, {a, b});
}

Expr Add(Expr a, Expr b) { return a.dtype() == DType::kBool ? a || b : a + b; }
Expr Multiply(Expr a, Expr b) { return a.dtype() == DType::kBool ? a && b : a * b; }

Expr TimesAlpha(AtenNode& node, Expr x) {
  return node.Has("alpha") ? Multiply(x, Cast(x.dtype(), node.Number("alpha"))) : x;
}

Outputs AdaptAdd(Builder& op, AtenNode& node) {
  return Combine(op, node, kCommon, [&](Expr a, Expr b) { return Add(a, TimesAlpha(node, b)); });
}

Outputs AdaptSubtract(Builder& op, AtenNode& node) {
  return Combine(op, node, kCommon, [&](Expr a, Expr b) { return a - TimesAlpha(node, b); });
}

Outputs AdaptReversedSubtract(Builder& op, AtenNode& node) {
  return Combine(op, node, kCommon, [&](Expr a, Expr b) { return b - TimesAlpha(node, a); });
}

Outputs AdaptFloorDivide(Builder& op, AtenNode& node) {
  return Combine(op, node, kCommon, [&](Expr a, Expr b) { return FlooredQuotient(op, a, b); });
}

Outputs AdaptDivide(Builder& op, AtenNode& node) {
  if (!node.Has("rounding_mode")) return Combine(op, node, kReal, std::divides());
  if (node.Choice("rounding_mode", {"trunc", "floor"}) == 1) return AdaptFloorDivide(op, node);
  return Combine(op, node, kCommon, [&](Expr a, Expr b) {
    const Expr quotient = a / CheckedDivisor(op, b);
    return IsFloat(a.dtype()) ? Truncate(quotient) : quotient;
  });
}

Outputs AdaptFmod(Builder& op, AtenNode& node) {
  return Combine(op, node, kCompared, [&](Expr a, Expr b) { return TruncatedRemainder(op, a, b); });
}

Outputs AdaptRemainder(Builder& op, AtenNode& node) {
  return Combine(op, node, kCompared, [&](Expr a, Expr b) { return FlooredRemainder(op, a, b); });
}

Outputs AdaptPower(Builder& op, AtenNode& node) {
  const bool is_number = node.Get("exponent").number.has_value();
  return Pointwise(
      op, node, {node.Get("self"), node.Get("exponent")}, kCommon, [&](const Elements& x) {
        // PyTorch takes a square root for these, which differs at minus infinity and at -0.
        const double exponent = is_number && x[1].constant() ? x[1].constant()->real() : 0;
        if (std::abs(exponent) == 0.5) return Pow(Sqrt(x[0]), 2 * exponent);
        return Power(x[0], x[1]);
      });
}

Outputs AdaptFloatPower(Builder& op, AtenNode& node) {
  for (std::string_view name : {"self", "exponent"}) {
    if (const Value x = node.Get(name).tensor) node.Replace(name, Convert(op, x, DType::kFloat64));
  }
  return AdaptPower(op, node);
}

Outputs AdaptHeaviside(Builder& op, AtenNode& node) {
  return Pointwise(op, node, {node.self(), node.Get("values")}, kCommon,
                   [](const Elements& x) { return Heaviside(x[0], x[1]); });
}

Outputs AdaptClamp(Builder& op, AtenNode& node) {
  std::vector<Operand> operands = {node.self()};
  for (std::string_view bound : {"min", "max"}) {
    if (node.Has(bound)) operands.push_back(node.Get(bound));
  }
  return Pointwise(op, node, operands, kCommon, [&](const Elements& x) {
    const Expr raised = node.Has("min") ? Max(x[0], x[1]) : x[0];
    return node.Has("max") ? Min(raised, x.back()) : raised;
  });
}

Outputs AdaptLerp(Builder& op, AtenNode& node) {
  return Pointwise(op, node, {node.self(), node.Get("end"), node.Get("weight")}, kCommon,
                   [](const Elements& x) {
                     const Expr span = x[1] - x[0];
                     return Select(Abs(x[2]) < 0.5, x[0] + x[2] * span, x[1] - span * (1 - x[2]));
                   });
}

Adapter AddingScaled(Op combine) {
  return [=](Builder& op, AtenNode& node) {
    return Pointwise(
        op, node, {node.self(), node.Get("tensor1"), node.Get("tensor2"), node.Number("value", 1)},
        kCommon, [&](const Elements& x) { return x[0] + Apply(combine, {x[3] * x[1], x[2]}); });
  };
}

Outputs AdaptIsClose(Builder& op, AtenNode& node) {
  const Closeness closeness = {.relative = node.Float("rtol", 1e-5),
                               .absolute = node.Float("atol", 1e-8),
                               .nans_agree = node.Flag("equal_nan")};
  return Combine(op, node, kCompared, [&](Expr a, Expr b) { return IsClose(a, b, closeness); });
}

Expr LogAddExp2(Expr a, Expr b) {
  const Expr rest = Log1p(Pow(2, -Abs(a - b))) * std::numbers::log2e;
  return Select(IsInfinite(a) && Eq(a, b), a, Max(a, b) + rest);
}

const AtenFamily kFamily(
    "Arithmetic and comparison",
    {
        {"add", AdaptAdd},
        {"addcdiv", AddingScaled(Op::kDivide)},
        {"addcmul", AddingScaled(Op::kMultiply)},
        {"atan2 arctan2", Binary(kReal, [](Expr a, Expr b) { return Apply(Math::atan2, {a, b}); })},
        {"bitwise_and __and__", Binary(kCommon, Do<Op::kAnd>)},
        {"bitwise_left_shift __lshift__", Binary(kCommon, Do<Op::kShiftLeft>)},
        {"bitwise_or __or__", Binary(kCommon, Do<Op::kOr>)},
        {"bitwise_right_shift __rshift__", Binary(kCommon, Do<Op::kShiftRight>)},
        {"bitwise_xor __xor__", Binary(kCommon, Do<Op::kXor>)},
        {"clamp clip clamp_min clamp_max", AdaptClamp},
        {"copysign", Binary(kReal, CopySign)},
        {"div divide true_divide", AdaptDivide},
        {"eq", Binary(kCompared, Eq)},
        {"float_power", AdaptFloatPower},
        {"floor_divide", AdaptFloorDivide},
        {"fmax", Binary(kCommon, MaxOfNumbers)},
        {"fmin", Binary(kCommon, MinOfNumbers)},
        {"fmod", AdaptFmod},
        {"ge greater_equal", Binary(kCompared, [](Expr a, Expr b) { return a >= b; })},
        {"gt greater", Binary(kCompared, [](Expr a, Expr b) { return a > b; })},
        {"heaviside", AdaptHeaviside},
        {"hypot", Binary(kReal, Hypotenuse)},
        {"isclose", AdaptIsClose},
        {"ldexp", Binary(kReal, [](Expr a, Expr b) { return a * Pow(2, b); })},
        {"le less_equal", Binary(kCompared, Do<Op::kLessEqual>)},
        {"lerp", AdaptLerp},
        {"logaddexp", Binary(kReal, LogAddExp)},
        {"logaddexp2", Binary(kReal, LogAddExp2)},
        {"logical_and", Binary(kBool, Do<Op::kAnd>)},
        {"logical_or", Binary(kBool, Do<Op::kOr>)},
        {"logical_xor", Binary(kBool, Do<Op::kXor>)},
        {"lt less", Binary(kCompared, Do<Op::kLess>)},
        {"maximum", Binary(kCommon, Do<Op::kMaximum>)},
        {"minimum", Binary(kCommon, Do<Op::kMinimum>)},
        {"mul multiply", Binary(kCommon, Multiply)},
        {"ne not_equal", Binary(kCompared, Ne)},
        {"pow", AdaptPower},
        {"remainder", AdaptRemainder},
        {"rsub", AdaptReversedSubtract},
        {"sub subtract", AdaptSubtract},
        {"xlogy special_xlogy",
         Binary(kReal,
                [](Expr a, Expr b) { return Select(Eq(a, 0) && !IsNan(b), 0, a * Log(b)); })},
    });

}  // namespace
}  // namespace limber::torch_import
