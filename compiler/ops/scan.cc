#include "compiler/ops/scan.h"

#include "compiler/ops/axis_choice.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/running_total.h"
#include "compiler/ops/sequence.h"
#include "compiler/ops/slicing.h"
#include "compiler/ops/special_functions.h"

namespace limber {
namespace {

// Of [before, along, after].
Value RunningTotals(Builder& op, Value terms, bool reverse,
                    absl::FunctionRef<Expr(Expr, Expr)> combine) {
  const Dim last = terms.dim(1) - 1;
  return op.Update(
      terms, terms.shape().With(1, Max(last, Dim(0))), [&](const Index& at, Value current) {
        auto at_step = [&](Expr step) { return at.With(1, reverse ? last - step : step); };
        const Index next = at_step(at[1] + 1);
        return Builder::Store{next, combine(current[at_step(at[1])], current[next])};
      });
}

// The term that each position adds to its total.
Value Terms(Builder& op, Value rows, DType dtype, Op combine, ScanOptions options) {
  return op.Generate(dtype, rows.shape(), [&](const Index& at) {
    if (!options.exclusive) return Cast(dtype, rows[at]);
    const Expr previous = options.reverse ? at[1] + 1 : at[1] - 1;
    return If(options.reverse ? previous < rows.dim(1) : at[1] > 0,
              Cast(dtype, rows[at.With(1, previous)]), Identity(combine, dtype));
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
  const Condition is_long =
      rounds && (Condition(options.always_in_float64) || rows.dim(1) > kMaxPlainTerms);
  auto totals = [&] {
    return Values{InRunningType(op, x.dtype(), is_long, [&](DType dtype) {
      const Value terms = Terms(op, rows, ComputeType(dtype), combine, options);
      auto step = [&](Expr total, Expr term) { return Apply(combine, {total, term}); };
      return Convert(op, RunningTotals(op, terms, options.reverse, step), x.dtype());
    })};
  };
  if (combine != Op::kAdd || x.dtype() != DType::kFloat32)
    return Reshape(op, totals()[0], x.shape());
  const composite::RunningSum sum = {rows, options.exclusive, options.reverse, is_long.value()};
  return Reshape(op, op.Composite(sum, totals)[0], x.shape());
}

Value AccumulateLogSumExp(Builder& op, Value x, Dim axis) {
  ExpectFloat(x);
  const Value rows = Reshape(op, x, SizesAround(op, x.shape(), axis));
  const Value totals =
      RunningTotals(op, Convert(op, rows, DType::kFloat64), /*reverse=*/false, LogAddExp);
  return Reshape(op, Convert(op, totals, x.dtype()), x.shape());
}

Dim CommonLength(Builder& op, const Values& tensors) {
  Expect(!tensors.empty(), "expected an input to scan");
  for (Value x : tensors) {
    op.Require(Eq(x.dim(0), tensors[0].dim(0)), "expected inputs of one length to scan, got ",
               tensors[0].dim(0), " and ", x.dim(0));
  }
  return tensors[0].dim(0);
}

Values ScanRows(Builder& op, const Values& states, const Values& scanned,
                absl::FunctionRef<Values(const Values&)> body) {
  const Dim length = CommonLength(op, scanned);
  Values results = op.Loop(length, states, [&](Dim row, Values inputs) {
    for (Value x : scanned) inputs.push_back(SliceAt(op, x, 0, row));
    return Builder::LoopStep{body(inputs)};
  });
  for (size_t i = states.size(); i < results.size(); ++i) {
    results[i] = Stack(op, results[i], length, 0);
  }
  return results;
}

}  // namespace limber
