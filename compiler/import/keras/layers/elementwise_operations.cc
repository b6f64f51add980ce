#include <numbers>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"

namespace limber::keras_import {
namespace {

enum class Result : uint8_t { kSame, kReal, kBool };

DType ResultType(Result result, DType operands) {
  if (result == Result::kBool) return DType::kBool;
  return result == Result::kReal ? RealType(operands) : operands;
}

using Elements = const std::vector<Expr>&;

// A function of `arity` operands, which are promoted and broadcast.
LayerKind Operation(std::string_view name, Result result, size_t arity,
                    std::function<Expr(const Builder&, Elements)> function) {
  const Layer layer = [=](Builder& op, LayerCall& call) {
    const Values operands = Promote(op, call.all_positional());
    Expect(operands.size() == arity, "expected ", arity, " operands, got ", operands.size());
    const DType given = operands[0].dtype();
    const DType computed = ComputeType(result == Result::kReal ? RealType(given) : given);
    return Tensors{MapAll(op, ResultType(result, given), operands, [&](std::vector<Expr> elements) {
      for (Expr& element : elements) element = Cast(computed, element);
      return function(op, elements);
    })};
  };
  return {absl::StrCat("ops.", name), [=](LayerConfig&) { return layer; }};
}

LayerKind Unary(std::string_view name, Result result, Expr (*function)(Expr)) {
  return Operation(name, result, 1, [=](const Builder&, Elements x) { return function(x[0]); });
}

LayerKind Binary(std::string_view name, Result result, Expr (*function)(Expr, Expr)) {
  return Operation(name, result, 2,
                   [=](const Builder&, Elements x) { return function(x[0], x[1]); });
}

template <Math kFunction>
Expr Library(Expr x) {
  return Apply(kFunction, {x});
}

Expr Truth(Expr x) { return Cast(DType::kBool, x); }

// These two round toward minus infinity, as Python does.
Expr Modulo(const Builder& op, Elements x) {
  if (!IsFloat(x[0].dtype())) return FloorModulo(x[0], CheckedDivisor(op, x[1]));
  const Expr rest = Apply(Math::fmod, {x[0], x[1]});
  return Select(Ne(rest, 0) && Ne(rest < 0, x[1] < 0), rest + x[1], rest);
}

Expr Quotient(const Builder& op, Elements x) {
  if (!IsFloat(x[0].dtype())) return FloorDivide(x[0], CheckedDivisor(op, x[1]));
  const Expr plain = x[0] / x[1];
  return Select(IsFinite(plain) && IsFinite(x[1]), Round((x[0] - Modulo(op, x)) / x[1]),
                Floor(plain));
}

Layer CastOperation(LayerConfig& config) {
  return [dtype = DTypeNamed(config.Text("dtype"))](Builder& op, LayerCall& call) {
    // A cast that changes nothing gives the same tensor, with its mask.
    const Tensor x = call.input();
    return Tensors{x.value().dtype() == dtype ? x : Tensor(As(op, x.value(), dtype))};
  };
}

Layer ConvertToTensor(LayerConfig& config) {
  Expect(!config.Bool("sparse", false) && !config.Bool("ragged", false),
         "sparse and ragged tensors are not supported; use dense ones");
  return DroppingMask([dtype = ReadResultType(config)](Builder& op, Value x) {
    return As(op, x, dtype.value_or(x.dtype()));
  });
}

Layer Clip(LayerConfig& config) {
  const Tensor low = Tensor::Constant(config.Get("x_min"));
  const Tensor high = Tensor::Constant(config.Get("x_max"));
  return DroppingMask([=](Builder& op, Value x) {
    const Values operands = Promote(op, {x, low, high});
    return MapAll(op, operands[0].dtype(), operands,
                  [](Elements e) { return Clamp(Widen(e[0]), Widen(e[1]), Widen(e[2])); });
  });
}

Layer RoundOperation(LayerConfig& config) {
  Expect(config.Int("decimals", 0) == 0, "decimals are not supported; scale, round and scale back");
  return DroppingMask(
      [](Builder& op, Value x) { return IsFloat(x.dtype()) ? MapReal(op, x, Round) : x; });
}

Tensors WhereOperation(Builder& op, LayerCall& call) {
  const Value condition = As(op, call.tensor(0, "condition").value(), DType::kBool);
  const Values sides = Promote(op, {call.tensor(1, "x1"), call.tensor(2, "x2")});
  return {Where(op, condition, sides[0], sides[1])};
}

template <int kElement>
Layer FilledLike(LayerConfig& config) {
  const std::optional<DType> dtype = ReadResultType(config);
  return DroppingMask([=](Builder& op, Value x) {
    return Full(op, dtype.value_or(x.dtype()), x.shape(), kElement);
  });
}

}  // namespace

LayerKinds ElementwiseOperations() {
  using enum Result;
  return {
      Unary("Absolute", kSame, Abs),
      Unary("Arccos", kReal, Library<Math::acos>),
      Unary("Arcsin", kReal, Library<Math::asin>),
      Unary("Arctan", kReal, Library<Math::atan>),
      Unary("Ceil", kReal, Ceil),
      Unary("Copy", kSame, [](Expr x) { return x; }),
      Unary("Cos", kReal, Cos),
      Unary("Cosh", kReal, Library<Math::cosh>),
      Unary("Erf", kReal, Erf),
      Unary("Expm1", kReal, Expm1),
      Unary("Floor", kReal, Floor),
      Unary("Isfinite", kBool, [](Expr x) { return IsFinite(AsReal(x)); }),
      Unary("Isinf", kBool, [](Expr x) { return IsInfinite(AsReal(x)); }),
      Unary("Isnan", kBool, IsNan),
      Unary("Log", kReal, Log),
      Unary("Log10", kReal, [](Expr x) { return Log(x) * std::numbers::log10e; }),
      Unary("Log1p", kReal, Log1p),
      Unary("Log2", kReal, [](Expr x) { return Log(x) * std::numbers::log2e; }),
      Unary("LogicalNot", kBool, [](Expr x) { return !Truth(x); }),
      Unary("Negative", kSame, [](Expr x) { return -x; }),
      Unary("Reciprocal", kReal, [](Expr x) { return 1 / x; }),
      Unary("Rsqrt", kReal, [](Expr x) { return 1 / Sqrt(x); }),
      Unary("Sign", kSame, Sign),
      Unary("Sin", kReal, Sin),
      Unary("Sinh", kReal, Library<Math::sinh>),
      Unary("Sqrt", kReal, Sqrt),
      Unary("Square", kSame, Square),
      Unary("StopGradient", kSame, [](Expr x) { return x; }),
      Unary("Tan", kReal, Library<Math::tan>),
      Binary("Add", kSame, [](Expr a, Expr b) { return a + b; }),
      Binary("Arctan2", kReal, [](Expr a, Expr b) { return Apply(Math::atan2, {a, b}); }),
      Binary("Divide", kReal, [](Expr a, Expr b) { return a / b; }),
      Binary("DivideNoNan", kReal, [](Expr a, Expr b) { return Select(Eq(b, 0), 0, a / b); }),
      Binary("Equal", kBool, [](Expr a, Expr b) { return Eq(a, b); }),
      Binary("Greater", kBool, [](Expr a, Expr b) { return a > b; }),
      Binary("GreaterEqual", kBool, [](Expr a, Expr b) { return a >= b; }),
      Binary("Less", kBool, [](Expr a, Expr b) { return a < b; }),
      Binary("LessEqual", kBool, [](Expr a, Expr b) { return a <= b; }),
      Binary("LogicalAnd", kBool, [](Expr a, Expr b) { return Truth(a) && Truth(b); }),
      Binary("LogicalOr", kBool, [](Expr a, Expr b) { return Truth(a) || Truth(b); }),
      Binary("LogicalXor", kBool, [](Expr a, Expr b) { return Truth(a) ^ Truth(b); }),
      Binary("Maximum", kSame, [](Expr a, Expr b) { return Max(a, b); }),
      Binary("Minimum", kSame, [](Expr a, Expr b) { return Min(a, b); }),
      Binary("Multiply", kSame, [](Expr a, Expr b) { return a * b; }),
      Binary("NotEqual", kBool, [](Expr a, Expr b) { return Ne(a, b); }),
      Binary("Power", kSame, Power),
      Binary("Subtract", kSame, [](Expr a, Expr b) { return a - b; }),
      Binary("TrueDivide", kReal, [](Expr a, Expr b) { return a / b; }),
      Operation("FloorDivide", kSame, 2, Quotient),
      Operation("Mod", kSame, 2, Modulo),
      {"ops.Cast", CastOperation},
      {"ops.Clip", Clip},
      {"ops.ConvertToTensor", ConvertToTensor},
      {"ops.OnesLike", FilledLike<1>},
      {"ops.Round", RoundOperation},
      {"ops.Where", [](LayerConfig&) { return Layer(WhereOperation); }},
      {"ops.ZerosLike", FilledLike<0>},
  };
}

}  // namespace limber::keras_import
