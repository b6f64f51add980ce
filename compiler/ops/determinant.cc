#include "compiler/ops/determinant.h"

#include "compiler/ops/factorization.h"

namespace limber {
namespace {

LuFactors FactorizeSquare(Builder& op, Value x) {
  RequireSquareMatrices(op, x);
  return FactorizeLu(op, x);
}

// Combines term(pivot) over the steps. A pivot is negated if its step swapped two rows.
Value OverPivots(Builder& op, const LuFactors& lu, DType dtype, Op combine,
                 absl::FunctionRef<Expr(Expr)> term) {
  return op.Generate(dtype, lu.swaps.shape().Before(-1), [&](const Index& batch) {
    return Reduce(combine, lu.swaps.dim(-1), [&](Expr k) {
      const Expr pivot = lu.packed[batch.Then({k, k})];
      return term(Select(Eq(lu.swaps[batch.Then({k})], k), pivot, -pivot));
    });
  });
}

}  // namespace

Value Determinant(Builder& op, Value x) {
  return OverPivots(op, FactorizeSquare(op, x), x.dtype(), Op::kMultiply, Widen);
}

SignAndLogarithm LogDeterminant(Builder& op, Value x) {
  const LuFactors lu = FactorizeSquare(op, x);
  auto sign = [](Expr pivot) {
    return Cast(DType::kInt64, pivot > 0) - Cast(DType::kInt64, pivot < 0);
  };
  return {OverPivots(op, lu, x.dtype(), Op::kMultiply, sign),
          OverPivots(op, lu, x.dtype(), Op::kAdd, [](Expr pivot) { return Log(Abs(pivot)); })};
}

}  // namespace limber
