#include "compiler/ops/scan.h"

#include "compiler/ops/axis_choice.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber {
namespace {

// A float32 total of more terms than this would drift.
constexpr int64_t kMaxPlainSumTerms = 512;

DType RunningSumType(DType dtype, Dim terms) {
  return IsFloat(dtype) && !(terms <= kMaxPlainSumTerms).proved() ? DType::kFloat64
                                                                  : ComputeType(dtype);
}

}  // namespace

Shape SizesAround(Builder& op, const Shape& shape, Dim axis) {
  const AxisChoice choice(op, {axis}, shape.rank());
  Shape sizes(3, 1);
  for (int i = 0; i < shape.rank(); ++i) {
    const Condition named = choice.Includes(i);
    sizes[0] = Select(named, Product(shape.Before(i)), sizes[0]);
    sizes[1] = Select(named, shape[i], sizes[1]);
    sizes[2] = Select(named, Product(shape.From(i + 1)), sizes[2]);
  }
  return sizes;
}

Value Accumulate(Builder& op, Value x, Dim axis, Op combine, ScanOptions options) {
  const Shape shape = SizesAround(op, x.shape(), axis);
  const Value rows = Reshape(op, x, shape);
  const DType dtype =
      combine == Op::kAdd ? RunningSumType(x.dtype(), shape[1]) : ComputeType(x.dtype());
  const Dim last = shape[1] - 1;
  auto at_step = [&](const Index& at, Expr step) {
    return at.With(1, options.reverse ? last - step : step);
  };
  const Value terms = op.Generate(dtype, shape, [&](const Index& at) {
    if (!options.exclusive) return Cast(dtype, rows[at]);
    const Expr step = at_step(at, at[1])[1];
    return If(step > 0, Cast(dtype, rows[at_step(at, step - 1)]), Identity(combine, dtype));
  });
  const Value totals =
      op.Update(terms, shape.With(1, Max(last, Dim(0))), [&](const Index& at, Value current) {
        const Index next = at_step(at, at[1] + 1);
        return Builder::Store{next, Apply(combine, {current[at_step(at, at[1])], current[next]})};
      });
  return Convert(op, Reshape(op, totals, x.shape()), x.dtype());
}

}  // namespace limber
