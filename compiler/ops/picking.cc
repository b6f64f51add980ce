#include "compiler/ops/picking.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"

namespace limber {

Value TakeAlongAxis(Builder& op, Value x, Value indices, int64_t axis) {
  const Shape shape = BroadcastShapes(op, x.shape().With(axis, 1), indices.shape());
  auto spread = [&](Value given, const Shape& to) {
    return op.Generate(given.dtype(), to,
                       [&](const Index& at) { return Broadcasted(given, to, at); });
  };
  Expect(indices.rank() == x.rank(), "expected indices of rank ", x.rank(), ", got ",
         indices.type());
  return GatherElements(op, spread(x, shape.With(axis, x.dim(axis))), spread(indices, shape), axis);
}

Value IsIn(Builder& op, Value x, Value set) {
  return op.Generate(DType::kBool, x.shape(), [&](const Index& at) {
    return Reduce(Op::kMaximum, set.shape(), [&](const Index& k) { return Eq(x[at], set[k]); });
  });
}

}  // namespace limber
