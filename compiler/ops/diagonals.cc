#include "compiler/ops/diagonals.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/view_writing.h"

namespace limber {

Value Diagonal(Builder& op, Value x, Dim offset, const Axes& plane) {
  const Axes pair = NormalizeAxes(plane, x.rank());
  const Axes others = OtherAxes(pair, x.rank());
  const Dim row = Max(-offset, 0);
  const Dim column = Max(offset, 0);
  const Dim length = Max(Min(x.dim(pair[0]) - row, x.dim(pair[1]) - column), 0);
  const Axes places = InversePermutation(others.Then(pair));
  return op.Generate(x.dtype(), x.shape().Pick(others).Then({length}), [&](const Index& at) {
    return x[at.Before(-1).Then({at[-1] + row, at[-1] + column}).Pick(places)];
  });
}

Value OnDiagonal(Builder& op, Value x, Dim offset, const Axes& plane) {
  const Dim side = x.dim(-1) + Max(offset, -offset);
  const Axes pair = NormalizeAxes(plane, x.rank() + 1);
  const Axes places = InversePermutation(OtherAxes(pair, x.rank() + 1).Then(pair));
  const Shape shape = x.shape().Before(-1).Then({side, side}).Pick(places);
  op.RequireValidShape(shape);
  return WriteThrough(
      op, Full(op, x.dtype(), shape, 0), [&](Value all) { return Diagonal(op, all, offset, pair); },
      x);
}

}  // namespace limber
