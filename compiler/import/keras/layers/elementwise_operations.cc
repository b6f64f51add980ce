#include <cmath>
#include <numbers>

#include "base/float_format.h"
#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/cast.h"
#include "compiler/ops/element_functions.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/special_functions.h"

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

LayerKind Division(std::string_view name, Expr (*function)(const Builder&, Expr, Expr)) {
  return Operation(name, Result::kSame, 2,
                   [=](const Builder& op, Elements x) { return function(op, x[0], x[1]); });
}

template <Math kFunction>
Expr Library(Expr x) {
  return Apply(kFunction, {x});
}

Expr Truth(Expr x) { return Cast(DType::kBool, x); }

template <Op kOp>
Expr Bitwise(Expr a, Expr b) {
  return Apply(kOp, {a, b});
}

Expr Same(Expr x) { return x; }

Expr CubeRoot(Expr x) { return CopySign(Pow(Abs(x), 1.0 / 3), x); }

Expr Exp2(Expr x) { return Pow(2, x); }

Expr LogAddExp2(Expr a, Expr b) {
  return LogAddExp(a * std::numbers::ln2, b * std::numbers::ln2) * std::numbers::log2e;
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
  return DroppingMask([decimals = config.Int("decimals", 0)](Builder& op, Value x) {
    if (!IsFloat(x.dtype()) && decimals >= 0) return x;
    return Map(op, x, [&](Expr e) { return RoundToDecimals(AsReal(e), decimals); });
  });
}

Layer SaturateCast(LayerConfig& config) {
  return DroppingMask([dtype = DTypeNamed(config.Text("dtype"))](Builder& op, Value x) {
    auto saturate = [&](Expr e) {
      if (!IsInteger(e.dtype()) || !IsInteger(dtype)) return SaturatingCast(dtype, e);
      // A float64 does not hold every int64. A bound only matters if the input's type has it.
      if (Lowest(dtype).real() > Lowest(e.dtype()).real()) e = Max(e, Lowest(dtype).integer());
      if (Highest(dtype).real() < Highest(e.dtype()).real()) e = Min(e, Highest(dtype).integer());
      return e;
    };
    return Map(op, x, saturate, dtype);
  });
}

Layer NanToNum(LayerConfig& config) {
  auto read = [&](std::string_view key) {
    return config.Has(key) ? std::optional(config.Real(key)) : std::nullopt;
  };
  return DroppingMask([nan = config.Real("nan", 0), high = read("posinf"), low = read("neginf")](
                          Builder& op, Value x) {
    if (!IsFloat(x.dtype())) return x;
    const double largest = LargestFinite(x.dtype());
    return MapReal(op, x, [&](Expr e) {
      return ReplaceNonFinite(e, nan, Cast(e.dtype(), high.value_or(largest)),
                              Cast(e.dtype(), low.value_or(-largest)));
    });
  });
}

// ops.allclose has the tolerances as settings, and ops.isclose as arguments.
template <bool kAsksForAll>
Layer Close(LayerConfig& config) {
  const Closeness settings = {.relative = config.Real("rtol", 1e-5),
                              .absolute = config.Real("atol", 1e-8),
                              .nans_agree = config.Bool("equal_nan", false)};
  return [=](Builder& op, LayerCall& call) {
    Closeness closeness = settings;
    if (const Json& given = call.literal(2, "rtol"); !given.is_null()) {
      closeness.relative = given.real();
    }
    if (const Json& given = call.literal(3, "atol"); !given.is_null()) {
      closeness.absolute = given.real();
    }
    const Values x = Promote(op, {call.tensor(0, "x1"), call.tensor(1, "x2")});
    auto is_close = [&](Expr a, Expr b) {
      return IsFloat(a.dtype()) ? IsClose(Widen(a), Widen(b), closeness) : Eq(a, b);
    };
    const Value each = Map(op, x[0], x[1], is_close, DType::kBool);
    if (!kAsksForAll) return Tensors{each};
    auto element = [&](const Index& at) { return each[at]; };
    return Tensors{Full(op, DType::kBool, {}, Reduce(Op::kMinimum, each.shape(), element))};
  };
}

Tensors SelectOperation(Builder& op, LayerCall& call) {
  const Tensors conditions = call.tensors(0, "condlist");
  Tensors choices = call.tensors(1, "choicelist");
  Expect(choices.size() == conditions.size(), "expected a choice for each condition");
  choices.push_back(call.tensor(2, "default"));
  const Values sides = Promote(op, choices);
  Value chosen = sides.back();
  for (size_t i = conditions.size(); i-- > 0;) {
    chosen = Where(op, As(op, conditions[i].value(), DType::kBool), sides[i], chosen);
  }
  return {chosen};
}

Layer FullLike(LayerConfig& config) {
  return [given = ReadResultType(config)](Builder& op, LayerCall& call) {
    const Value x = call.input().value();
    const Value fill = As(op, call.tensor(1, "fill_value").value(), given.value_or(x.dtype()));
    RequireBroadcastsTo(op, fill, x.shape());
    return Tensors{Expand(op, fill, x.shape())};
  };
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
      Unary("Angle", kReal,
            [](Expr x) { return Select(x < 0, std::numbers::pi, Select(IsNan(x), x, 0)); }),
      Unary("Arccos", kReal, Library<Math::acos>),
      Unary("Arccosh", kReal, Library<Math::acosh>),
      Unary("Arcsin", kReal, Library<Math::asin>),
      Unary("Arcsinh", kReal, Library<Math::asinh>),
      Unary("Arctan", kReal, Library<Math::atan>),
      Unary("Arctanh", kReal, Library<Math::atanh>),
      Unary("BitwiseInvert", kSame, [](Expr x) { return ~x; }),
      Unary("BitwiseNot", kSame, [](Expr x) { return ~x; }),
      Unary("Cbrt", kReal, CubeRoot),
      Unary("Ceil", kReal, Ceil),
      Unary("Conjugate", kSame, Same),
      Unary("Copy", kSame, Same),
      Unary("Cos", kReal, Cos),
      Unary("Cosh", kReal, Library<Math::cosh>),
      Unary("Deg2rad", kReal, [](Expr x) { return x * (std::numbers::pi / 180); }),
      Unary("Erf", kReal, Erf),
      Unary("Erfc", kReal, Erfc),
      Unary("Erfinv", kReal, InverseErf),
      Unary("Exp2", kReal, Exp2),
      Unary("Expm1", kReal, Expm1),
      Unary("Fabs", kReal, Abs),
      Unary("Floor", kReal, Floor),
      Unary("I0", kReal, [](Expr x) { return BesselI(0, x); }),
      Unary("Isfinite", kBool, [](Expr x) { return IsFinite(AsReal(x)); }),
      Unary("Isinf", kBool, [](Expr x) { return IsInfinite(AsReal(x)); }),
      Unary("Isnan", kBool, IsNan),
      Unary("Isneginf", kBool, [](Expr x) { return Eq(AsReal(x), -INFINITY); }),
      Unary("Isposinf", kBool, [](Expr x) { return Eq(AsReal(x), INFINITY); }),
      Unary("Isreal", kBool, [](Expr) { return Expr(1); }),
      Unary("Lgamma", kReal, LogGamma),
      Unary("Log", kReal, Log),
      Unary("Log10", kReal, [](Expr x) { return Log(x) * std::numbers::log10e; }),
      Unary("Log1p", kReal, Log1p),
      Unary("Log2", kReal, [](Expr x) { return Log(x) * std::numbers::log2e; }),
      Unary("LogicalNot", kBool, [](Expr x) { return !Truth(x); }),
      Unary("Negative", kSame, [](Expr x) { return -x; }),
      Unary("Rad2deg", kReal, [](Expr x) { return x * (180 / std::numbers::pi); }),
      Unary("Real", kSame, Same),
      Unary("Reciprocal", kReal, [](Expr x) { return 1 / x; }),
      Unary("Rsqrt", kReal, [](Expr x) { return 1 / Sqrt(x); }),
      Unary("Sign", kSame, Sign),
      Unary("Signbit", kBool, SignBit),
      Unary("Sin", kReal, Sin),
      Unary("Sinc", kReal, Sinc),
      Unary("Sinh", kReal, Library<Math::sinh>),
      Unary("Sqrt", kReal, Sqrt),
      Unary("Square", kSame, Square),
      Unary("StopGradient", kSame, Same),
      Unary("Tan", kReal, Library<Math::tan>),
      Unary("Trunc", kSame, [](Expr x) { return IsFloat(x.dtype()) ? Truncate(x) : x; }),
      Binary("Add", kSame, [](Expr a, Expr b) { return a + b; }),
      Binary("Arctan2", kReal, [](Expr a, Expr b) { return Apply(Math::atan2, {a, b}); }),
      Binary("BitwiseAnd", kSame, Bitwise<Op::kAnd>),
      Binary("BitwiseLeftShift", kSame, Bitwise<Op::kShiftLeft>),
      Binary("BitwiseOr", kSame, Bitwise<Op::kOr>),
      Binary("BitwiseRightShift", kSame, Bitwise<Op::kShiftRight>),
      Binary("BitwiseXor", kSame, Bitwise<Op::kXor>),
      Binary("Copysign", kReal, CopySign),
      Binary("Divide", kReal, [](Expr a, Expr b) { return a / b; }),
      Binary("DivideNoNan", kReal, [](Expr a, Expr b) { return Select(Eq(b, 0), 0, a / b); }),
      Binary("Equal", kBool, [](Expr a, Expr b) { return Eq(a, b); }),
      Binary("FloatPower", kReal, Power),
      Binary("Fmax", kSame, MaxOfNumbers),
      Binary("Fmin", kSame, MinOfNumbers),
      Binary("Greater", kBool, [](Expr a, Expr b) { return a > b; }),
      Binary("GreaterEqual", kBool, [](Expr a, Expr b) { return a >= b; }),
      Binary("Heaviside", kReal, Heaviside),
      Binary("Hypot", kReal, Hypotenuse),
      Binary(
          "Ldexp", kReal,
          [](Expr a, Expr b) { return Cast(DType::kFloat64, a) * Exp2(Cast(DType::kFloat64, b)); }),
      Binary("LeftShift", kSame, Bitwise<Op::kShiftLeft>),
      Binary("Less", kBool, [](Expr a, Expr b) { return a < b; }),
      Binary("LessEqual", kBool, [](Expr a, Expr b) { return a <= b; }),
      Binary("Logaddexp", kReal, LogAddExp),
      Binary("Logaddexp2", kReal, LogAddExp2),
      Binary("LogicalAnd", kBool, [](Expr a, Expr b) { return Truth(a) && Truth(b); }),
      Binary("LogicalOr", kBool, [](Expr a, Expr b) { return Truth(a) || Truth(b); }),
      Binary("LogicalXor", kBool, [](Expr a, Expr b) { return Truth(a) ^ Truth(b); }),
      Binary("Maximum", kSame, [](Expr a, Expr b) { return Max(a, b); }),
      Binary("Minimum", kSame, [](Expr a, Expr b) { return Min(a, b); }),
      Binary("Multiply", kSame, [](Expr a, Expr b) { return a * b; }),
      Binary("NotEqual", kBool, [](Expr a, Expr b) { return Ne(a, b); }),
      Binary("Power", kSame, Power),
      Binary("RightShift", kSame, Bitwise<Op::kShiftRight>),
      Binary("Subtract", kSame, [](Expr a, Expr b) { return a - b; }),
      Binary("TrueDivide", kReal, [](Expr a, Expr b) { return a / b; }),
      Division("FloorDivide", FlooredQuotient),
      Division("Fmod", TruncatedRemainder),
      Division("Mod", FlooredRemainder),
      {"ops.AllClose", Close<true>},
      {"ops.Array", ConvertToTensor},
      {"ops.Cast", CastOperation},
      {"ops.Clip", Clip},
      {"ops.ConvertToTensor", ConvertToTensor},
      {"ops.EmptyLike", FilledLike<0>},
      {"ops.FullLike", FullLike},
      {"ops.Isclose", Close<false>},
      {"ops.NanToNum", NanToNum},
      {"ops.OnesLike", FilledLike<1>},
      {"ops.Round", RoundOperation},
      {"ops.SaturateCast", SaturateCast},
      {"ops.Select", WithoutSettings(SelectOperation)},
      {"ops.Where", WithoutSettings(WhereOperation)},
      {"ops.ZerosLike", FilledLike<0>},
  };
}

}  // namespace limber::keras_import
