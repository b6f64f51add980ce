#include "compiler/ops/order_statistics.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/scan.h"

namespace limber {
namespace {

constexpr DType kInt64 = DType::kInt64;

void RequireElements(Builder& op, Value x, int64_t axis) {
  op.Require(x.dim(axis) > 0, "expected elements along axis ", axis, ", got shape ", x.shape());
}

Ranking Least(Builder& op, Value x, Dim count, int64_t axis) {
  return TopK(op, x, count, axis, /*greatest=*/false);
}

// One element of each row along `axis`.
Ranking At(Builder& op, Value x, int64_t axis, Builder::Element position) {
  const Value positions = op.Generate(kInt64, x.shape().With(axis, 1), position);
  return {op.Generate(x.dtype(), positions.shape(),
                      [&](const Index& at) { return x[at.With(axis, positions[at])]; }),
          positions};
}

// How many of each row are not NaN.
Value CountNumbers(Builder& op, Value x, int64_t axis) {
  if (!IsFloat(x.dtype())) return Full(op, kInt64, x.shape().With(axis, 1), x.dim(axis));
  return ReduceAxes(op, kInt64, x.shape(), {axis}, Op::kAdd,
                    [&](const Index& at) { return Cast(kInt64, !IsNan(x[at])); });
}

// From the nearer end, so that both ends are exact.
Expr Interpolate(Expr low, Expr high, Expr weight) {
  return Select(weight < 0.5, low + weight * (high - low), high - (1 - weight) * (high - low));
}

}  // namespace

Ranking KthLeast(Builder& op, Value x, Dim k, int64_t axis) {
  op.Require(k >= 1 && k <= x.dim(axis), "expected k from 1 to ", x.dim(axis), ", got ", k);
  const Dim count = Max(k, 1);
  const auto [values, positions] = Least(op, x, count, axis);
  return {Narrow(op, values, axis, count - 1, 1), Narrow(op, positions, axis, count - 1, 1)};
}

Ranking LowerMedian(Builder& op, Value x, int64_t axis, Nans nans) {
  RequireElements(op, x, axis);
  const Dim length = x.dim(axis);
  const Value order = Least(op, x, (length + 1) / 2, axis).positions;
  if (nans == Nans::kIgnore || !IsFloat(x.dtype())) {
    const Value numbers = CountNumbers(op, x, axis);
    return At(op, x, axis,
              [&](const Index& at) { return order[at.With(axis, Max(numbers[at] - 1, 0) / 2)]; });
  }
  return At(op, x, axis, [&](const Index& at) {
    const Expr first_nan = Reduce(Op::kMinimum, length, [&](Expr k) {
      return Select(IsNan(x[at.With(axis, k)]), k, length);
    });
    return Select(first_nan < length, first_nan, order[at.With(axis, Max(length - 1, 0) / 2)]);
  });
}

Ranking MostFrequent(Builder& op, Value x, int64_t axis) {
  RequireElements(op, x, axis);
  const Ranking sorted = Least(op, x, x.dim(axis), axis);
  const Value changes = op.Generate(kInt64, x.shape(), [&](const Index& at) {
    const Expr previous = sorted.values[at.With(axis, Max(at[axis] - 1, 0))];
    return Select(Eq(sorted.values[at], previous), 0, at[axis]);
  });
  const Value run_starts = Accumulate(op, changes, axis, Op::kMaximum);
  const Value repeats =
      op.Generate(kInt64, x.shape(), [&](const Index& at) { return at[axis] - run_starts[at]; });
  const Value end_of_longest = ArgExtreme(op, repeats, axis, Op::kMaximum);
  return At(op, x, axis,
            [&](const Index& at) { return sorted.positions[at.With(axis, end_of_longest[at])]; });
}

Value Quantiles(Builder& op, Value x, Value fractions, int64_t axis, Between between, Nans nans) {
  ExpectFloat(x);
  RequireElements(op, x, axis);
  const DType dtype = ComputeType(x.dtype());
  const Dim length = x.dim(axis);
  const Value sorted = Least(op, x, length, axis).values;
  const Value numbers = CountNumbers(op, x, axis);
  return op.Generate(x.dtype(), fractions.shape().Then(numbers.shape()), [&](const Index& at) {
    const Index row = at.From(fractions.rank());
    const Expr given = Cast(dtype, fractions[at.Before(fractions.rank())]);
    const Expr fraction =
        If(given >= 0 && given <= 1, given, op.Fault(dtype, "expected quantiles from 0 to 1"));
    const Expr last = Max(numbers[row] - 1, 0);
    const Expr place = fraction * Cast(dtype, last);
    auto element = [&](Expr whole) {
      // A long row's last position may have been rounded up. NaNs are sorted to the end.
      const Expr position = Clamp(Cast(kInt64, whole), 0, last);
      const Expr is_nan = numbers[row] < length && Condition(nans == Nans::kPropagate);
      return Widen(sorted[row.With(axis, Select(is_nan, length - 1, position))]);
    };
    if (between == Between::kLower) return element(Floor(place));
    if (between == Between::kHigher) return element(Ceil(place));
    if (between == Between::kNearest) return element(Round(place));
    const Expr weight = between == Between::kMidpoint ? Cast(dtype, 0.5) : place - Floor(place);
    return Interpolate(element(Floor(place)), element(Ceil(place)), weight);
  });
}

}  // namespace limber
