#include "compiler/ops/matmul.h"

#include <cmath>

#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber {

Value MatMul(Builder& op, Value a, Value b, std::optional<DType> dtype) {
  ExpectSameType(a, b);
  Expect(a.rank() > 0 && b.rank() > 0, "expected ranks of 1 or more, got ", a.type(), " and ",
         b.type());
  if (b.rank() == 1) return Squeeze(op, MatMul(op, a, Unsqueeze(op, b, {1}), dtype), {-1});
  if (a.rank() == 1) return Squeeze(op, MatMul(op, Unsqueeze(op, a, {0}), b, dtype), {-2});

  op.Require(Eq(a.dim(-1), b.dim(-2)), "expected the columns of ", a.shape(),
             " to match the rows of ", b.shape());
  const Dim depth = b.dim(-2).constant() ? b.dim(-2) : a.dim(-1);
  const Shape batch = BroadcastShapes(op, a.shape().Before(-2), b.shape().Before(-2));
  return op.Generate(dtype.value_or(a.dtype()), batch.Then({a.dim(-2), b.dim(-1)}),
                     [&](const Index& at) {
                       auto batch_of = [&](Value x) {
                         return BroadcastIndex(at.Before(-2), batch, x.shape().Before(-2));
                       };
                       return Reduce(Op::kAdd, depth, [&](Expr k) {
                         return a[batch_of(a).Then({at[-2], k})] * b[batch_of(b).Then({k, at[-1]})];
                       });
                     });
}

Value MatMulAdd(Builder& op, Value a, Value b, Value addend, double alpha, double beta) {
  const Value product = MatMul(op, a, b, ComputeType(a.dtype()));
  if (addend) {
    ExpectSameType(a, addend);
    RequireBroadcastsTo(op, addend, product.shape());
  }
  // Whole factors keep integers exact.
  const bool whole = IsInteger(a.dtype()) && std::trunc(alpha) == alpha && std::trunc(beta) == beta;
  auto scaled = [&](Expr x, double factor) {
    return whole ? x * Cast(x.dtype(), factor) : AsReal(x) * factor;
  };
  return op.Generate(a.dtype(), product.shape(), [&](const Index& at) {
    const Expr term = scaled(product[at], alpha);
    if (!addend || beta == 0) return term;
    return term + scaled(Broadcasted(addend, product.shape(), at), beta);
  });
}

}  // namespace limber
