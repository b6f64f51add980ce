#include "compiler/ops/shifting.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber {

Value Roll(Builder& op, Value x, int64_t axis, Dim shift) {
  return op.Generate(x.dtype(), x.shape(), [&](const Index& at) {
    return x[at.With(axis, FloorModulo(at[axis] - shift, x.dim(axis)))];
  });
}

Value OfNeighbors(Builder& op, Value x, int64_t axis, absl::FunctionRef<Expr(Expr, Expr)> combine) {
  const Dim length = Max(x.dim(axis) - 1, 0);
  return Map(op, Narrow(op, x, axis, 1, length), Narrow(op, x, axis, 0, length), combine);
}

Value Differences(Builder& op, Value x, int64_t axis, int64_t order) {
  constexpr int64_t kMaxOrder = 64;
  Expect(order >= 0 && order <= kMaxOrder, "expected an order of at most ", kMaxOrder, ", got ",
         order);
  for (int64_t i = 0; i < order; ++i) {
    x = OfNeighbors(op, x, axis,
                    [](Expr a, Expr b) { return a.dtype() == DType::kBool ? a ^ b : a - b; });
  }
  return x;
}

Value Trapezoids(Builder& op, Value heights, Value widths, int64_t axis) {
  return Map(op, OfNeighbors(op, heights, axis, std::plus()), widths,
             [](Expr sides, Expr width) { return sides * width / 2; });
}

}  // namespace limber
