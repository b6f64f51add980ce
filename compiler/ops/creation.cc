#include "compiler/ops/creation.h"

namespace limber {
namespace {

Dim CountIntegerSteps(Builder& op, Dim start, Dim limit, Dim step) {
  op.Require(Ne(step, 0), "expected a range with a step other than 0");
  if (!(start >= 0 && limit >= 0).proved()) {
    const Dim half_span = limit / 2 - start / 2;
    constexpr int64_t kLongest = Range::kHighest / 2 - 1;
    op.Require(-kLongest < half_span && half_span < kLongest, "the range from ", start, " to ",
               limit, " is too long");
  }
  const Dim span = Select(step > 0, limit - start, start - limit);
  const Dim stride = Max(Max(step, -Max(step, -Range::kHighest)), 1);
  return CeilDivide(Max(span, 0), stride);
}

Dim CountRealSteps(Builder& op, Expr start, Expr limit, Expr step) {
  const Expr count = Ceil(Cast(DType::kFloat64, limit - start) / Cast(DType::kFloat64, step));
  op.Require(Condition(op.SizeOf(Ne(step, 0) && !IsNan(count))),
             "expected a range of numbers, with a step other than 0");
  return op.SizeOf(Cast(DType::kInt64, Max(count, 0)), Range::NonNegative());
}

// How far above the main diagonal an element of a matrix lies.
Expr Diagonal(const Index& at) { return at[-1] - at[-2]; }

}  // namespace

Shape ValidShape(Builder& op, Shape sizes) {
  op.RequireValidShape(sizes);
  for (Dim& size : sizes) size = Max(size, 0);
  return sizes;
}

Value FromSizes(Builder& op, const Shape& sizes, const Shape& shape, DType dtype) {
  return op.Generate(dtype, shape, [&](const Index& at) {
    Expr element = sizes.empty() ? 0 : sizes[-1];
    for (int i = sizes.rank() - 2; i >= 0; --i) {
      element = Select(Eq(Flatten(at, shape), i), sizes[i], element);
    }
    return element;
  });
}

Value Arange(Builder& op, Expr start, Expr limit, Expr step) {
  const DType dtype = start.dtype();
  Expect(limit.dtype() == dtype && step.dtype() == dtype, "expected inputs of one type, got ",
         dtype, ", ", limit.dtype(), " and ", step.dtype());
  if (IsFloat(dtype)) {
    const Shape shape = ValidShape(op, {CountRealSteps(op, start, limit, step)});
    return op.Generate(dtype, shape, [&](const Index& at) {
      return start + Cast(ComputeType(dtype), at[0]) * step;
    });
  }
  const Dim first = op.SizeOf(start);
  const Dim end = op.SizeOf(limit);
  const Dim stride = op.SizeOf(step);
  return op.Generate(dtype, ValidShape(op, {CountIntegerSteps(op, first, end, stride)}),
                     [&](const Index& at) { return at[0] * stride + first; });
}

Value Eye(Builder& op, DType dtype, Dim rows, Dim columns, Dim offset) {
  const Dim diagonal = Clamp(offset, -rows, columns);
  return op.Generate(dtype, {rows, columns},
                     [&](const Index& at) { return Eq(Diagonal(at), diagonal); });
}

Value Triangle(Builder& op, Value x, Dim offset, bool upper) {
  Expect(x.rank() >= 2, "expected a rank of 2 or more, got ", x.type());
  return op.Generate(x.dtype(), x.shape(), [&](const Index& at) {
    return Select(upper ? Diagonal(at) >= Expr(offset) : Diagonal(at) <= Expr(offset), x[at], 0);
  });
}

Value OneHot(Builder& op, Value indices, Dim depth, int64_t axis, Expr off, Expr on,
             bool wrap_negative) {
  const Shape shape = ValidShape(op, indices.shape().Inserting(axis, depth));
  return op.Generate(on.dtype(), shape, [&](const Index& at) {
    const Expr index = Cast(DType::kInt64, indices[at.Without(axis)]);
    const Expr hot = wrap_negative ? Select(index < 0, index + shape[axis], index) : index;
    return Select(Eq(hot, at[axis]), on, off);
  });
}

}  // namespace limber
