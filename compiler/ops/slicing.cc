#include "compiler/ops/slicing.h"

#include <cstdint>

#include "compiler/ops/movement.h"

namespace limber {
namespace {

// Exporters write "to the end" as the greatest int32 or int64.
constexpr int64_t kFar = INT32_MAX;
constexpr int64_t kBeyondAnySize = int64_t{1} << 62;

// The position that `bound` means on an axis of `size`, clamped to [low, high].
Dim Resolve(Builder& op, Dim bound, Dim size, Dim low, Dim high) {
  const int64_t number = bound.constant().value_or(0);
  if (number >= kFar || number <= -kFar) {
    if (-kBeyondAnySize < number && number < kBeyondAnySize) {
      op.Require(size < std::abs(number), "cannot slice an axis of ", size, " at ", number);
    }
    return number > 0 ? high : Min(low, high);
  }
  // Written so, the size cancels between the two ends of x[-k:].
  const Dim from_end =
      number < 0 ? size - Min(size - low, -number) : Max(Min(bound, 0) + size, low);
  return Min(Select(bound < 0, from_end, Max(bound, 0)), high);
}

struct Stride {
  Dim start;
  Dim count;
  Dim step;
};

Stride Walk(Builder& op, Dim size, Dim start, Dim end, Dim step) {
  op.Require(Ne(step, 0), "expected steps other than 0");
  // A longer step takes the same elements, and could overflow.
  if (!(step > -kFar && step < kFar).proved()) step = Clamp(step, -Max(size, 1), Max(size, 1));
  Stride forward;
  Stride backward;
  if (!(step > 0).refuted()) {
    forward.start = Resolve(op, start, size, 0, size);
    const Dim span = Resolve(op, end, size, 0, size) - forward.start;
    forward.count = CeilDivide(Max(span, 0), Max(step, 1));
  }
  if (!(step > 0).proved()) {
    backward.start = Resolve(op, start, size, 0, size - 1);
    const Dim span = backward.start - Resolve(op, end, size, -1, size - 1);
    backward.count = CeilDivide(Max(span, 0), Max(-step, 1));
  }
  return {Select(step > 0, forward.start, backward.start),
          Select(step > 0, forward.count, backward.count), step};
}

}  // namespace

Value Slice(Builder& op, Value x, const AxisChoice& axes, const Shape& starts, const Shape& ends,
            const Shape& steps) {
  const Shape start = axes.Spread(starts, Shape(x.rank(), 0));
  const Shape end = axes.Spread(ends, x.shape());
  const Shape step = axes.Spread(steps, Shape(x.rank(), 1));
  std::vector<Stride> strides;
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    strides.push_back(Walk(op, x.dim(axis), start[axis], end[axis], step[axis]));
    shape.push_back(strides.back().count);
  }
  return op.Generate(x.dtype(), shape, [&](Index at) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      at[axis] = at[axis] * strides[axis].step + strides[axis].start;
    }
    return x[at];
  });
}

Values Split(Builder& op, Value x, int64_t axis, const Shape& sizes) {
  Dim total = 0;
  for (Dim size : sizes) {
    op.Require(size >= 0 && size <= x.dim(axis), "cannot split a part of size ", size,
               " from axis ", axis, " of ", x.shape());
    total += Max(size, 0);
  }
  op.Require(Eq(total, x.dim(axis)), "expected parts that add up to axis ", axis, " of ", x.shape(),
             ", got ", total);
  Values parts;
  Dim start = 0;
  for (Dim size : sizes) {
    parts.push_back(Narrow(op, x, axis, start, Max(size, 0)));
    start += Max(size, 0);
  }
  return parts;
}

Value Flip(Builder& op, Value x, int64_t axis) {
  return Narrow(op, x, axis, x.dim(axis) - 1, x.dim(axis), -1);
}

Value SliceAt(Builder& op, Value x, int64_t axis, Dim position) {
  return op.Generate(x.dtype(), x.shape().Without(axis),
                     [&](const Index& at) { return x[at.Inserting(axis, position)]; });
}

}  // namespace limber
