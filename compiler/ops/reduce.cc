#include "compiler/ops/reduce.h"

#include <algorithm>

#include "compiler/ops/elementwise.h"

namespace limber {
namespace {

// With the greatest of each row at 0, exp cannot overflow.
Value SubtractMaximum(Builder& op, Value x, int64_t axis) {
  const Value greatest = ReduceAxes(op, x, {axis}, Op::kMaximum);
  return Map(op, x, greatest, std::minus(), greatest.dtype());
}

}  // namespace

Value ReduceAxes(Builder& op, DType dtype, const Shape& shape, const Axes& axes, Op combine,
                 Builder::Element term, absl::FunctionRef<Expr(Expr)> finish) {
  Axes reduced = NormalizeAxes(axes, shape.rank());
  std::ranges::sort(reduced);
  Shape result = shape;
  for (int64_t axis : reduced) result[axis] = 1;
  return op.Generate(dtype, result, [&](Index at) {
    return finish(Reduce(combine, shape.Pick(reduced), [&](const Index& k) {
      for (int i = 0; i < k.rank(); ++i) at[reduced[i]] = k[i];
      return term(at);
    }));
  });
}

Value ReduceAxes(Builder& op, Value x, const Axes& axes, Op combine) {
  return ReduceAxes(op, ComputeType(x.dtype()), x.shape(), axes, combine,
                    [&](const Index& at) { return x[at]; });
}

Value Softmax(Builder& op, Value x, int64_t axis) {
  return op.Composite("softmax", {x}, {NormalizeAxis(axis, x.rank())}, [&] {
    const Value weights = Map(op, SubtractMaximum(op, x, axis), Exp);
    return Values{
        Map(op, weights, ReduceAxes(op, weights, {axis}, Op::kAdd), std::divides(), x.dtype())};
  })[0];
}

Value LogSoftmax(Builder& op, Value x, int64_t axis) {
  const Value shifted = SubtractMaximum(op, x, axis);
  const Value log_sum = ReduceAxes(
      op, shifted.dtype(), x.shape(), {axis}, Op::kAdd,
      [&](const Index& at) { return Exp(shifted[at]); }, Log);
  return Map(op, shifted, log_sum, std::minus(), x.dtype());
}

}  // namespace limber
