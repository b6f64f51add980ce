#include "compiler/ops/scan.h"

#include "compiler/ops/axis_choice.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/running_total.h"

namespace limber {
namespace {

// Of [before, along, after].
Value RunningTotals(Builder& op, Value rows, DType dtype, Op combine, ScanOptions options) {
  const Shape& shape = rows.shape();
  const Dim last = shape[1] - 1;
  auto at_step = [&](const Index& at, Expr step) {
    return at.With(1, options.reverse ? last - step : step);
  };
  const Value terms = op.Generate(dtype, shape, [&](const Index& at) {
    if (!options.exclusive) return Cast(dtype, rows[at]);
    const Expr step = at_step(at, at[1])[1];
    return If(step > 0, Cast(dtype, rows[at_step(at, step - 1)]), Identity(combine, dtype));
  });
  return op.Update(terms, shape.With(1, Max(last, Dim(0))), [&](const Index& at, Value current) {
    const Index next = at_step(at, at[1] + 1);
    return Builder::Store{next, Apply(combine, {current[at_step(at, at[1])], current[next]})};
  });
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
  const Value rows = Reshape(op, x, SizesAround(op, x.shape(), axis));
  const Condition rounds(combine == Op::kAdd || combine == Op::kMultiply);
  const Value totals =
      InRunningType(op, x.dtype(), rounds && rows.dim(1) > kMaxPlainTerms, [&](DType dtype) {
        return Convert(op, RunningTotals(op, rows, ComputeType(dtype), combine, options),
                       x.dtype());
      });
  return Reshape(op, totals, x.shape());
}

}  // namespace limber
