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

// The same for kReflect without a division, if no position is a whole size outside.
Expr ReflectedOnce(Expr position, Dim size) { return size - 1 - Abs(size - 1 - Abs(position)); }

// x[at - before] where that exists, and `fill` elsewhere.
Value Shifted(Builder& op, Value x, const Shape& shape, const Shape& before, Expr fill) {
  return op.Generate(x.dtype(), shape, [&](const Index& at) {
    Index from;
    Expr inside = Condition(true);
    for (int axis = 0; axis < x.rank(); ++axis) {
      from.push_back(at[axis] - before[axis]);
      inside = inside && from[axis] >= 0 && from[axis] < Expr(x.dim(axis));
    }
    return If(inside, x[from], fill);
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
  if (mode == PadMode::kConstant) return Shifted(op, x, shape, before, fill);

  Shape kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    kept.push_back(x.dim(axis) + Min(before[axis], 0) + Min(after[axis], 0));
    op.Require(kept[axis] > 0 || Eq(Product(shape), 0), "axis ", axis, " of ", x.shape(),
               " has no elements left to pad with");
  }
  Axes padded = AxisRange(0, x.rank());
  std::erase_if(padded, [&](int64_t axis) { return before[axis] == 0 && after[axis] == 0; });
  if (padded.empty()) return x;
  auto source = [&](int64_t axis, Expr at, bool is_near = false) {
    const Expr position = at - Max(before[axis], 0);
    const Dim size = Max(kept[axis], 1);
    return (is_near ? ReflectedOnce(position, size) : Source(mode, position, size)) -
           Min(before[axis], 0);
  };
  // Along the last padded axis, which is likely the innermost loop, the middle is a plain copy.
  const int64_t last = padded[-1];
  const Condition is_near =
      Condition(mode == PadMode::kReflect) && Max(before[last], after[last]) < kept[last];
  return op.Generate(x.dtype(), shape, [&](Index at) {
    for (int64_t axis : padded.Before(-1)) at[axis] = source(axis, at[axis]);
    auto from = [&](Expr position) { return x[at.With(last, position)]; };
    const Expr shifted = at[last] - before[last];
    return If(shifted >= 0 && shifted < Expr(x.dim(last)), from(shifted),
              If(is_near, from(source(last, at[last], true)), from(source(last, at[last]))));
  });
}

Value FitCentered(Builder& op, Value x, const Shape& shape) {
  const Shape sizes = ValidShape(op, shape);
  Shape before;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim growth = sizes[axis] - x.dim(axis);
    before.push_back(Max(growth, 0) / 2 - Max(-growth, 0) / 2);
  }
  return Shifted(op, x, sizes, before, 0);
}

}  // namespace limber
