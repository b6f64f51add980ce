#include <cmath>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/determinant.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/factorization.h"
#include "compiler/ops/linear_systems.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/products.h"

// Operations on the square matrices in the last two axes.
namespace limber::keras_import {
namespace {

using Solver = std::function<Value(Builder& op, Value a, Value b)>;

Value SolveAny(Builder& op, Value a, Value b) { return SolveLu(op, FactorizeLu(op, a), b); }

// `b` holds vectors if it has fewer axes than `a`.
Layer Solving(Solver solve) {
  return [=](Builder& op, LayerCall& call) {
    const Values operands = Promote(op, {call.tensor(0, "a"), call.tensor(1, "b")});
    const Value a = AsReals(op, operands[0]);
    const Value b = AsReals(op, operands[1]);
    const Value x = b.rank() < a.rank() ? Squeeze(op, solve(op, a, Unsqueeze(op, b, {-1})), {-1})
                                        : solve(op, a, b);
    return Tensors{As(op, x, a.dtype())};
  };
}

Layer SolveTriangularOperation(LayerConfig& config) {
  return Solving([upper = !config.Bool("lower", false)](Builder& op, Value a, Value b) {
    return SolveTriangular(op, a, b, {.upper = upper});
  });
}

Value Inverse(Builder& op, Value x) {
  x = AsReals(op, x);
  return As(op, SolveAny(op, x, IdentityFor(op, x)), x.dtype());
}

Layer Cholesky(LayerConfig& config) {
  return DroppingMask([upper = config.Bool("upper", false)](Builder& op, Value x) {
    x = AsReals(op, x);
    const Value factor = FactorizeCholesky(op, x, upper);
    const Value failures = FirstFailure(op, factor, [](Expr pivot) { return !(pivot > 0); });
    return op.Generate(x.dtype(), x.shape(), [&](const Index& at) {
      return If(Eq(failures[at.Before(-2)], 0),
                factor[upper ? at : at.Before(-2).Then({at[-1], at[-2]})],
                op.Fault(factor.dtype(), "expected a positive definite matrix"));
    });
  });
}

Layer CholeskyInverse(LayerConfig& config) {
  return DroppingMask([upper = config.Bool("upper", false)](Builder& op, Value x) {
    x = AsReals(op, x);
    const Value factor = upper ? x : TransposeMatrices(op, x);
    return As(op, SolveCholesky(op, factor, IdentityFor(op, x)), x.dtype());
  });
}

Value Det(Builder& op, Value x) { return Determinant(op, AsReals(op, x)); }

Tensors Slogdet(Builder& op, LayerCall& call) {
  const Value x = AsReals(op, call.input().value());
  const auto [sign, logarithm] = LogDeterminant(op, x);
  return {As(op, sign, x.dtype()), As(op, logarithm, x.dtype())};
}

// Keras's backends do not agree on a negative determinant.
Value Logdet(Builder& op, Value x) {
  x = AsReals(op, x);
  const auto [sign, logarithm] = LogDeterminant(op, x);
  return Map(op, logarithm, sign, [](Expr e, Expr s) { return Select(s < 0, NAN, e); }, x.dtype());
}

Layer MatrixPowerOperation(LayerConfig& config) {
  return DroppingMask([exponent = config.Int("n")](Builder& op, Value x) {
    return MatrixPower(op, exponent < 0 ? Inverse(op, x) : x, std::abs(exponent));
  });
}

}  // namespace

LayerKinds LinearAlgebraOperations() {
  return {
      {"ops.Cholesky", Cholesky},
      {"ops.CholeskyInverse", CholeskyInverse},
      {"ops.Det", WithoutSettings(DroppingMask(Det))},
      {"ops.Inv", WithoutSettings(DroppingMask(Inverse))},
      {"ops.Logdet", WithoutSettings(DroppingMask(Logdet))},
      {"ops.MatrixPower", MatrixPowerOperation},
      {"ops.Slogdet", WithoutSettings(Slogdet)},
      {"ops.Solve", WithoutSettings(Solving(SolveAny))},
      {"ops.SolveTriangular", SolveTriangularOperation},
  };
}

}  // namespace limber::keras_import
