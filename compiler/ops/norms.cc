#include "compiler/ops/norms.h"

#include <cmath>

#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"

namespace limber {

Value VectorNorm(Builder& op, Value x, double order, const Axes& axes) {
  ExpectFloat(x);
  Op combine = Op::kAdd;
  if (std::isinf(order)) combine = order > 0 ? Op::kMaximum : Op::kMinimum;
  const bool is_plain = std::isinf(order) || order == 1 || order == 0;
  return ReduceAxes(
      op, x.dtype(), x.shape(), axes, combine,
      [&](const Index& at) {
        if (order == 0) return Cast(ComputeType(x.dtype()), Ne(x[at], 0));
        if (is_plain) return Abs(x[at]);
        return order == 2 ? Square(x[at]) : Power(Abs(x[at]), order);
      },
      [&](Expr total) {
        if (is_plain) return total;
        return order == 2 ? Sqrt(total) : Power(total, 1 / order);
      });
}

Value MatrixNorm(Builder& op, Value x, double order, const Axes& plane) {
  Expect(std::abs(order) == 1 || std::isinf(order),
         "norms that need singular values are not supported");
  const int64_t summed = plane[std::isinf(order) ? 1 : 0];
  const int64_t compared = plane[std::isinf(order) ? 0 : 1];
  op.Require(Condition(order > 0) || x.dim(compared) > 0,
             "expected elements to compare, got shape ", x.shape());
  const Value extreme =
      VectorNorm(op, VectorNorm(op, x, 1, {summed}), std::copysign(INFINITY, order), {compared});
  // That of an empty matrix is 0.
  return Map(op, extreme, [](Expr norm) { return Max(norm, 0); });
}

Value Distances(Builder& op, Value a, Value b, double order) {
  op.Require(Eq(a.dim(-1), b.dim(-1)), "expected rows of one length, got ", a.shape(), " and ",
             b.shape());
  const Value differences = Map(op, Unsqueeze(op, a, {-2}), Unsqueeze(op, b, {-3}), std::minus());
  return Squeeze(op, VectorNorm(op, differences, order, {-1}), {-1});
}

}  // namespace limber
