#include "compiler/ops/matmul.h"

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

}  // namespace limber
