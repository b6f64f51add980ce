#include "compiler/ops/elementwise.h"

#include "compiler/import/onnx/node.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/cast.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/text.h"

namespace limber::onnx_import {
namespace {

template <Expr (*kFunction)(Expr)>
Outputs Unary(Builder& op, OnnxNode& node) {
  return Map(op, node.input(0), kFunction);
}

template <Op kOp>
Outputs Unary(Builder& op, OnnxNode& node) {
  return Map(op, node.input(0), [](Expr x) { return Apply(kOp, {x}); });
}

template <Math kFunction>
Outputs Unary(Builder& op, OnnxNode& node) {
  return Map(op, node.input(0), [](Expr x) { return Apply(kFunction, {AsReal(x)}); });
}

Expr Reciprocal(Expr x) { return 1.0 / x; }

// Before opset 7, an attribute may name the axis of the first input at which the second starts.
Value SecondOperand(Builder& op, OnnxNode& node) {
  const Value b = node.input(1);
  if (node.opset() >= 7) return b;
  const bool broadcasts = node.Flag("broadcast");
  const std::optional<int64_t> axis = node.Find<int64_t>("axis");
  if (!broadcasts || !axis || b.rank() == 0) return b;
  const int rank = node.input(0).rank();
  return Unsqueeze(op, b, AxisRange(b.rank(), rank - NormalizeAxis(*axis, rank)));
}

Value MapOperands(Builder& op, OnnxNode& node, absl::FunctionRef<Expr(Expr, Expr)> function,
                  std::optional<DType> dtype = std::nullopt) {
  ExpectSameType(node.input(0), node.input(1));
  return Map(op, node.input(0), SecondOperand(op, node), function, dtype);
}

template <Op kOp>
Outputs Binary(Builder& op, OnnxNode& node) {
  return MapOperands(op, node, [](Expr a, Expr b) { return Apply(kOp, {a, b}); });
}

template <Expr (*kComparison)(Expr, Expr)>
Outputs Compare(Builder& op, OnnxNode& node) {
  return MapOperands(op, node, kComparison, DType::kBool);
}

template <Op kCombine, bool kAverage = false>
Outputs Variadic(Builder& op, OnnxNode& node) {
  for (size_t i = 1; i < node.inputs().size(); ++i) ExpectSameType(node.input(0), node.input(i));
  // A kernel's time to compile grows faster than its inputs, so many are taken a few at a time.
  constexpr size_t kInputsPerKernel = 16;
  const DType dtype = node.input(0).dtype();
  const Values& inputs = node.inputs();
  Value total = inputs[0];
  for (size_t done = 1; done < inputs.size(); done += kInputsPerKernel) {
    const size_t end = std::min(done + kInputsPerKernel, inputs.size());
    const bool is_last = end == inputs.size();
    Values operands = {total};
    operands.insert(operands.end(), inputs.begin() + done, inputs.begin() + end);
    total =
        MapAll(op, is_last ? dtype : ComputeType(dtype), operands, [&](const std::vector<Expr>& x) {
          Expr combined = x[0];
          for (size_t i = 1; i < x.size(); ++i) combined = Apply(kCombine, {combined, x[i]});
          return kAverage && is_last ? combined / inputs.size() : combined;
        });
  }
  return total;
}

Outputs AdaptDiv(Builder& op, OnnxNode& node) {
  return MapOperands(op, node, [&](Expr a, Expr b) { return a / CheckedDivisor(op, b); });
}

Outputs AdaptMod(Builder& op, OnnxNode& node) {
  const bool truncates = node.Flag("fmod");
  return MapOperands(op, node, [&](Expr a, Expr b) {
    const Expr divisor = CheckedDivisor(op, b);
    return truncates ? a % divisor : FloorModulo(a, divisor);
  });
}

Outputs AdaptPow(Builder& op, OnnxNode& node) {
  return Map(op, node.input(0), SecondOperand(op, node), Power);
}

Outputs AdaptBitShift(Builder& op, OnnxNode& node) {
  node.Get<std::string>("direction");
  const bool left = node.Choice("direction", {"LEFT", "RIGHT"}) == 0;
  return left ? Binary<Op::kShiftLeft>(op, node) : Binary<Op::kShiftRight>(op, node);
}

Outputs AdaptIsNaN(Builder& op, OnnxNode& node) {
  return Map(op, node.input(0), IsNan, DType::kBool);
}

Outputs AdaptIsInf(Builder& op, OnnxNode& node) {
  const Expr negative = Condition(node.Flag("detect_negative", true));
  const Expr positive = Condition(node.Flag("detect_positive", true));
  auto detect = [&](Expr x) { return IsInfinite(x) && Select(x < 0, negative, positive); };
  return Map(op, node.input(0), detect, DType::kBool);
}

Outputs AdaptWhere(Builder& op, OnnxNode& node) {
  return Where(op, node.input(0), node.input(1), node.input(2));
}

Outputs AdaptClip(Builder& op, OnnxNode& node) {
  auto bound = [&](std::string_view name, int input) -> std::optional<Expr> {
    if (node.opset() < 11) return node.Find<float>(name);
    if (!node.optional_input(input)) return std::nullopt;
    return SoleElement(op, node.input(input), name);
  };
  const std::optional<Expr> low = bound("min", 1);
  const std::optional<Expr> high = bound("max", 2);
  return Map(op, node.input(0), [&](Expr x) {
    if (low) x = Max(x, *low);
    return high ? Min(x, *high) : x;
  });
}

Value CastTo(Builder& op, OnnxNode& node, DType dtype) {
  const bool saturate = node.Flag("saturate", true);
  const auto rounding = node.Choice<Rounding>("round_mode", {"up", "down", "nearest"});
  Value input = node.input(0);
  if (input.dtype() != dtype) {
    if (dtype == DType::kString) return FormatNumbers(op, input);
    if (input.dtype() == DType::kString) input = ParseNumbers(op, input, dtype);
  }
  auto convert = [&](Expr x) {
    if (x.dtype() == dtype) return x;
    if (dtype == DType::kFloat8E8M0) return CastToPowerOfTwo(x, rounding, saturate);
    return saturate && IsFloat(dtype) && Info(dtype).bits == 8 ? SaturatingCast(dtype, x) : x;
  };
  return Map(op, input, convert, dtype);
}

DType TargetType(OnnxNode& node) {
  const std::optional<DType> dtype = node.FindType("to");
  if (!dtype) Refuse("attribute 'to' is missing");
  return *dtype;
}

Outputs AdaptCast(Builder& op, OnnxNode& node) { return CastTo(op, node, TargetType(node)); }

Outputs AdaptCastLike(Builder& op, OnnxNode& node) {
  return CastTo(op, node, node.input(1).dtype());
}

Outputs AdaptBitCast(Builder& op, OnnxNode& node) {
  const DType dtype = TargetType(node);
  Expect(dtype != DType::kString && node.input(0).dtype() != DType::kString,
         "strings have no bits");
  return Map(op, node.input(0), [&](Expr x) { return Bitcast(dtype, x); }, dtype);
}

constexpr OnnxOperator kOperators[] = {
    {"Abs", 1, Unary<Op::kAbs>},
    {"Acos", 1, Unary<Math::acos>},
    {"Acosh", 1, Unary<Math::acosh>},
    {"Add", 2, Binary<Op::kAdd>},
    {"And", 2, Binary<Op::kAnd>},
    {"Asin", 1, Unary<Math::asin>},
    {"Asinh", 1, Unary<Math::asinh>},
    {"Atan", 1, Unary<Math::atan>},
    {"Atanh", 1, Unary<Math::atanh>},
    {"BitCast", 1, AdaptBitCast},
    {"BitShift", 2, AdaptBitShift},
    {"BitwiseAnd", 2, Binary<Op::kAnd>},
    {"BitwiseNot", 1, Unary<Op::kNot>},
    {"BitwiseOr", 2, Binary<Op::kOr>},
    {"BitwiseXor", 2, Binary<Op::kXor>},
    {"Cast", 1, AdaptCast},
    {"CastLike", 2, AdaptCastLike},
    {"Ceil", 1, Unary<Op::kCeil>},
    {"Clip", 3, AdaptClip},
    {"Cos", 1, Unary<Math::cos>},
    {"Cosh", 1, Unary<Math::cosh>},
    {"Div", 2, AdaptDiv},
    {"Equal", 2, Compare<Eq>},
    {"Erf", 1, Unary<Math::erf>},
    {"Exp", 1, Unary<Math::exp>},
    {"Floor", 1, Unary<Op::kFloor>},
    {"Greater", 2, Compare<(operator>)>},
    {"GreaterOrEqual", 2, Compare<(operator>=)>},
    {"IsInf", 1, AdaptIsInf},
    {"IsNaN", 1, AdaptIsNaN},
    {"Less", 2, Compare<(operator<)>},
    {"LessOrEqual", 2, Compare<(operator<=)>},
    {"Log", 1, Unary<Math::log>},
    {"Max", OnnxOperator::kAnyCount, Variadic<Op::kMaximum>},
    {"Mean", OnnxOperator::kAnyCount, Variadic<Op::kAdd, /*kAverage=*/true>},
    {"Min", OnnxOperator::kAnyCount, Variadic<Op::kMinimum>},
    {"Mod", 2, AdaptMod},
    {"Mul", 2, Binary<Op::kMultiply>},
    {"Neg", 1, Unary<Op::kNegate>},
    {"Not", 1, Unary<Op::kNot>},
    {"Or", 2, Binary<Op::kOr>},
    {"Pow", 2, AdaptPow},
    {"Reciprocal", 1, Unary<Reciprocal>},
    {"Round", 1, Unary<Op::kRound>},
    {"Sign", 1, Unary<Sign>},
    {"Sin", 1, Unary<Math::sin>},
    {"Sinh", 1, Unary<Math::sinh>},
    {"Sqrt", 1, Unary<Op::kSqrt>},
    {"Sub", 2, Binary<Op::kSubtract>},
    {"Sum", OnnxOperator::kAnyCount, Variadic<Op::kAdd>},
    {"Tan", 1, Unary<Math::tan>},
    {"Tanh", 1, Unary<Math::tanh>},
    {"Where", 3, AdaptWhere},
    {"Xor", 2, Binary<Op::kXor>},
};

const OnnxFamily kFamily("Element-wise", kOperators);

}  // namespace
}  // namespace limber::onnx_import
