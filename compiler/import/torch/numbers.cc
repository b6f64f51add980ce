#include "compiler/import/torch/numbers.h"

#include "compiler/ops/arithmetic.h"

namespace limber::torch_import {
namespace {

using Numbers = std::vector<Expr>;

Expr Real(Expr x) { return Cast(DType::kFloat64, x); }
Expr Integer(Expr x) { return Cast(DType::kInt64, x); }

// The operands as floats if any is one, and else as ints.
template <auto kFunction>
Expr Arithmetic(Builder&, const Numbers& x) {
  const auto convert = IsFloat(x[0].dtype()) || IsFloat(x[1].dtype()) ? Real : Integer;
  return kFunction(convert(x[0]), convert(x[1]));
}

template <Op kOp>
Expr Bitwise(Builder&, const Numbers& x) {
  return x[0].dtype() == x[1].dtype() ? Apply(kOp, x) : Apply(kOp, {Integer(x[0]), Integer(x[1])});
}

template <Expr (*kRound)(Expr)>
Expr ToInteger(Builder& op, const Numbers& x) {
  return op.SizeOf(Integer(IsFloat(x[0].dtype()) ? kRound(x[0]) : x[0]));
}

Expr Unchanged(Expr x) { return x; }

Expr FloorQuotient(Builder& op, const Numbers& x) {
  if (IsFloat(x[0].dtype()) || IsFloat(x[1].dtype())) return Floor(Real(x[0]) / Real(x[1]));
  const Dim divisor = op.SizeOf(x[1]);
  op.Require(Ne(divisor, 0), "integer division by zero");
  return op.SizeOf(x[0]) / divisor;
}

Expr Modulo(Builder& op, const Numbers& x) {
  const Expr quotient = FloorQuotient(op, x);
  if (IsFloat(quotient.dtype())) return Real(x[0]) - quotient * Real(x[1]);
  return op.SizeOf(x[0]) % op.SizeOf(x[1]);
}

Expr Raise(Builder&, const Numbers& x) {
  const std::optional<Scalar> exponent = x[1].constant();
  const bool is_real =
      IsFloat(x[0].dtype()) || IsFloat(x[1].dtype()) || (exponent && exponent->real() < 0);
  return is_real ? Power(Real(x[0]), Real(x[1])) : Power(Integer(x[0]), Integer(x[1]));
}

Expr PowerOfTwo(Expr exponent) { return Integer(1) << Integer(exponent); }

}  // namespace

const std::map<std::string_view, NumberFunction>& NumberFunctions() {
  constexpr int kAny = NumberFunction::kAnyCount;
  static const auto& functions = *new std::map<std::string_view, NumberFunction>{
      {"add", {kAny, Arithmetic<std::plus<Expr>{}>}},
      {"sub", {2, Arithmetic<std::minus<Expr>{}>}},
      {"mul", {kAny, Arithmetic<std::multiplies<Expr>{}>}},
      {"truediv", {2, [](Builder&, const Numbers& x) { return Real(x[0]) / Real(x[1]); }}},
      {"floordiv", {2, FloorQuotient}},
      {"mod", {2, Modulo}},
      {"pow", {2, Raise}},
      {"lshift", {2, [](Builder&, const Numbers& x) { return Integer(x[0]) * PowerOfTwo(x[1]); }}},
      {"rshift", {2, [](Builder&, const Numbers& x) { return Integer(x[0]) >> Integer(x[1]); }}},
      {"neg", {1, [](Builder&, const Numbers& x) { return -x[0]; }}},
      {"pos", {1, [](Builder&, const Numbers& x) { return x[0]; }}},
      {"abs", {1, [](Builder&, const Numbers& x) { return Abs(x[0]); }}},
      {"eq", {2, Arithmetic<[](Expr a, Expr b) { return Eq(a, b); }>}},
      {"ne", {2, Arithmetic<[](Expr a, Expr b) { return Ne(a, b); }>}},
      {"lt", {2, Arithmetic<[](Expr a, Expr b) { return a < b; }>}},
      {"le", {2, Arithmetic<[](Expr a, Expr b) { return a <= b; }>}},
      {"gt", {2, Arithmetic<[](Expr a, Expr b) { return a > b; }>}},
      {"ge", {2, Arithmetic<[](Expr a, Expr b) { return a >= b; }>}},
      {"and_", {kAny, Bitwise<Op::kAnd>}},
      {"or_", {kAny, Bitwise<Op::kOr>}},
      {"xor", {2, Bitwise<Op::kXor>}},
      {"sym_not", {1, [](Builder&, const Numbers& x) { return !Cast(DType::kBool, x[0]); }}},
      {"sym_ite", {3, [](Builder&, const Numbers& x) { return Apply(Op::kSelect, x); }}},
      {"sym_max", {kAny, Arithmetic<[](Expr a, Expr b) { return Max(a, b); }>}},
      {"sym_min", {kAny, Arithmetic<[](Expr a, Expr b) { return Min(a, b); }>}},
      {"sym_float", {1, [](Builder&, const Numbers& x) { return Real(x[0]); }}},
      {"sym_sqrt", {1, [](Builder&, const Numbers& x) { return Sqrt(Real(x[0])); }}},
      {"sym_int", {1, ToInteger<Unchanged>}},
      {"trunc", {1, ToInteger<Unchanged>}},
      {"floor", {1, ToInteger<Floor>}},
      {"ceil", {1, ToInteger<Ceil>}},
      {"round", {1, ToInteger<Round>}},
  };
  return functions;
}

Expr CallNumberFunction(Builder& op, std::string_view name, const Numbers& operands) {
  const auto found = NumberFunctions().find(name);
  Expect(found != NumberFunctions().end(), "the function '", name, "' is not supported");
  const auto [arity, apply] = found->second;
  const bool folds = arity == NumberFunction::kAnyCount;
  Expect(folds ? operands.size() >= 2 : operands.size() == arity, "'", name, "' cannot take ",
         operands.size(), " operands");
  if (!folds) return apply(op, operands);
  Expr result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) result = apply(op, {result, operands[i]});
  return result;
}

Condition Truth(Builder& op, Expr number) {
  return Condition(op.SizeOf(Cast(DType::kBool, number)));
}

}  // namespace limber::torch_import
