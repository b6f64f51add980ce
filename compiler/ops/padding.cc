#include "compiler/ops/padding.h"

#include "compiler/ops/creation.h"

namespace limber {
namespace {

// Far more than any tensor has, and far from overflowing.
constexpr int64_t kMaxPad = int64_t{1} << 60;

// The position among `size` whose element `mode` repeats at `position`.
Expr Source(PadMode mode, Expr position, Dim size) {
  if (mode == PadMode::kEdge) return Clamp(position, 0, size - 1);
  if (mode == PadMode::kWrap) return FloorModulo(position, size);
  const Dim period = Max(2 * size - 2, 1);
  const Expr phase = FloorModulo(position, period);
  return Min(phase, period - phase);
}

// x[at - before] where that exists, and `outside` elsewhere.
Value Shifted(Builder& op, Value x, const Shape& shape, const Shape& before,
              Builder::Element outside) {
  return op.Generate(x.dtype(), shape, [&](const Index& at) {
    Index from;
    Expr inside = Condition(true);
    for (int axis = 0; axis < x.rank(); ++axis) {
      from.push_back(at[axis] - before[axis]);
      inside = inside && from[axis] >= 0 && from[axis] < Expr(x.dim(axis));
    }
    return If(inside, x[from], outside(at));
  });
}

}  // namespace

Value Pad(Builder& op, Value x, const Shape& before, const Shape& after, PadMode mode, Expr fill) {
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    for (Dim pad : {before[axis], after[axis]}) {
      op.Require(-kMaxPad < pad && pad < kMaxPad, "cannot pad by ", pad, " elements");
    }
    shape.push_back(before[axis] + x.dim(axis) + after[axis]);
  }
  shape = ValidShape(op, shape);
  if (mode == PadMode::kConstant) {
    return Shifted(op, x, shape, before, [&](const Index&) { return fill; });
  }

  Shape kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    kept.push_back(x.dim(axis) + Min(before[axis], 0) + Min(after[axis], 0));
    op.Require(kept[axis] > 0 || Eq(Product(shape), 0), "axis ", axis, " of ", x.shape(),
               " has no elements left to pad with");
  }
  return Shifted(op, x, shape, before, [&](Index at) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (before[axis] == 0 && after[axis] == 0) continue;
      at[axis] =
          Source(mode, at[axis] - Max(before[axis], 0), Max(kept[axis], 1)) - Min(before[axis], 0);
    }
    return x[at];
  });
}

Value FitCentered(Builder& op, Value x, const Shape& shape) {
  const Shape sizes = ValidShape(op, shape);
  Shape before;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim growth = sizes[axis] - x.dim(axis);
    before.push_back(Max(growth, 0) / 2 - Max(-growth, 0) / 2);
  }
  return Shifted(op, x, sizes, before, [](const Index&) { return Expr(0); });
}

}  // namespace limber
