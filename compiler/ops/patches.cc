#include "compiler/ops/patches.h"

namespace limber {

Value Patches(Builder& op, Value x, const Window& window) {
  const Shape shape = x.shape().Before(2).Then(window.kernel()).Then(window.windows());
  op.RequireValidShape(shape);
  return op.Generate(x.dtype(), shape, [&](const Index& at) {
    auto pixel = [&](const Index& position) { return x[at.Before(2).Then(position)]; };
    return window.AtTap(at.From(x.rank()), at.Before(x.rank()).From(2), pixel, 0);
  });
}

Value SlidingWindows(Builder& op, Value x, int64_t axis, Dim size, Dim step) {
  axis = NormalizeAxis(axis, x.rank());
  op.Require(step > 0 && size >= 0 && size <= x.dim(axis), "cannot take windows of ", size,
             " every ", step, " from an axis of size ", x.dim(axis));
  const Dim windows = Max(x.dim(axis) - size, 0) / Max(step, 1) + 1;
  return op.Generate(
      x.dtype(), x.shape().With(axis, windows).Then({Max(size, 0)}),
      [&](const Index& at) { return x[at.Before(-1).With(axis, at[axis] * step + at[-1])]; });
}

}  // namespace limber
