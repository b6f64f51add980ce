#include "compiler/ops/products.h"

#include <algorithm>

#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"

namespace limber {

Value TensorDot(Builder& op, Value a, Value b, const Axes& summed_in_a, const Axes& summed_in_b) {
  const Axes inner_a = NormalizeAxes(summed_in_a, a.rank());
  const Axes inner_b = NormalizeAxes(summed_in_b, b.rank());
  Expect(inner_a.rank() == inner_b.rank(), "expected as many axes to sum over in each factor");
  for (int i = 0; i < inner_a.rank(); ++i) {
    op.Require(Eq(a.dim(inner_a[i]), b.dim(inner_b[i])), "expected axis ", inner_a[i], " of ",
               a.shape(), " to match axis ", inner_b[i], " of ", b.shape());
  }
  auto matrix = [&](Value x, const Axes& rows, const Axes& columns) {
    return Reshape(op, Transpose(op, x, rows.Then(columns)),
                   {Product(x.shape().Pick(rows)), Product(x.shape().Pick(columns))});
  };
  const Axes outer_a = OtherAxes(inner_a, a.rank());
  const Axes outer_b = OtherAxes(inner_b, b.rank());
  return Reshape(op, MatMul(op, matrix(a, outer_a, inner_a), matrix(b, inner_b, outer_b)),
                 a.shape().Pick(outer_a).Then(b.shape().Pick(outer_b)));
}

Value KroneckerProduct(Builder& op, Value a, Value b) {
  const int rank = std::max(a.rank(), b.rank());
  a = Unsqueeze(op, a, AxisRange(0, rank - a.rank()));
  b = Unsqueeze(op, b, AxisRange(0, rank - b.rank()));
  // Each axis of `a` is followed by that of `b`.
  Axes even;
  Shape shape;
  for (int64_t axis = 0; axis < rank; ++axis) {
    even.push_back(2 * axis);
    shape.push_back(a.dim(axis) * b.dim(axis));
  }
  const Value products =
      Map(op, Unsqueeze(op, a, OtherAxes(even, 2 * rank)), Unsqueeze(op, b, even),
          [](Expr x, Expr y) { return x.dtype() == DType::kBool ? x && y : x * y; });
  return Reshape(op, products, shape);
}

Value CrossProduct(Builder& op, Value a, Value b, int64_t axis) {
  op.Require(Eq(a.dim(axis), 3) && Eq(b.dim(axis), 3), "expected 3 elements on axis ", axis,
             ", got ", a.shape(), " and ", b.shape());
  const Shape shape = BroadcastShapes(op, a.shape(), b.shape());
  return op.Generate(a.dtype(), shape, [&](const Index& at) {
    auto after = [&](Value x, int steps) {
      return Broadcasted(x, shape, at.With(axis, FloorModulo(at[axis] + steps, 3)));
    };
    return after(a, 1) * after(b, 2) - after(a, 2) * after(b, 1);
  });
}

Value MatrixPower(Builder& op, Value x, uint64_t exponent) {
  op.Require(Eq(x.dim(-2), x.dim(-1)), "expected square matrices, got shape ", x.shape());
  if (exponent == 0) return Expand(op, Eye(op, x.dtype(), x.dim(-2), x.dim(-1), 0), x.shape());
  if (exponent == 1) return x;
  const Value even = MatrixPower(op, MatMul(op, x, x), exponent / 2);
  return exponent % 2 == 0 ? even : MatMul(op, even, x);
}

}  // namespace limber
