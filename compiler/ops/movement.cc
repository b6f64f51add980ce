#include "compiler/ops/movement.h"

#include <algorithm>

#include "compiler/ops/elementwise.h"

namespace limber {
namespace {

// A kernel's time to compile grows faster than its inputs, so more than this are joined in groups.
constexpr size_t kMaxJoinedAtOnce = 64;
constexpr size_t kJoinedInGroup = 32;

// Finds the input by bisection.
Expr ConcatElement(absl::Span<const Value> inputs, absl::Span<const Dim> starts, int64_t axis,
                   const Index& at) {
  if (inputs.size() == 1) return inputs[0][at.With(axis, at[axis] - starts[0])];
  const size_t half = inputs.size() / 2;
  return If(at[axis] < starts[half], ConcatElement(inputs.first(half), starts, axis, at),
            ConcatElement(inputs.subspan(half), starts.subspan(half), axis, at));
}

}  // namespace

Value Reshape(Builder& op, Value x, const Shape& shape) {
  op.Require(Eq(x.count(), Product(shape)), "cannot reshape ", x.shape(), " (", x.count(),
             " elements) to ", shape);
  return op.Generate(x.dtype(), shape,
                     [&](const Index& at) { return x[ReshapeIndex(at, shape, x.shape())]; });
}

Value Transpose(Builder& op, Value x, const Axes& permutation) {
  Expect(permutation.rank() == x.rank(), "expected a permutation of ", x.rank(), " axes, got ",
         permutation.rank());
  const Axes inverse = InversePermutation(permutation);
  return op.Generate(x.dtype(), x.shape().Pick(permutation),
                     [&](const Index& at) { return x[at.Pick(inverse)]; });
}

Value MoveAxis(Builder& op, Value x, int64_t from, int64_t to) {
  return Transpose(op, x, AxisRange(0, x.rank()).Without(from).Inserting(to, from));
}

Value Unsqueeze(Builder& op, Value x, const Axes& axes) {
  const Axes kept = OtherAxes(axes, x.rank() + axes.rank());
  Shape shape(x.rank() + axes.rank(), 1);
  for (int axis = 0; axis < x.rank(); ++axis) shape[kept[axis]] = x.dim(axis);
  return op.Generate(x.dtype(), shape, [&](const Index& at) { return x[at.Pick(kept)]; });
}

Value Squeeze(Builder& op, Value x, const Axes& axes) {
  for (int64_t axis : axes) {
    op.Require(Eq(x.dim(axis), 1), "expected 1 on axis ", axis, " to squeeze, got ", x.shape());
  }
  const Axes kept = OtherAxes(axes, x.rank());
  return op.Generate(x.dtype(), x.shape().Pick(kept), [&](const Index& at) {
    Index from(x.rank(), 0);
    for (int axis = 0; axis < at.rank(); ++axis) from[kept[axis]] = at[axis];
    return x[from];
  });
}

Value Expand(Builder& op, Value x, const Shape& shape) {
  const Shape result = BroadcastShapes(op, x.shape(), shape);
  return op.Generate(x.dtype(), result,
                     [&](const Index& at) { return Broadcasted(x, result, at); });
}

Value Narrow(Builder& op, Value x, int64_t axis, Dim start, Dim count, Dim step) {
  return op.Generate(x.dtype(), x.shape().With(axis, count),
                     [&](const Index& at) { return x[at.With(axis, at[axis] * step + start)]; });
}

Value Concat(Builder& op, const Values& inputs, int64_t axis) {
  Expect(!inputs.empty(), "expected at least one input");
  if (inputs.size() > kMaxJoinedAtOnce) {
    Values groups;
    for (size_t first = 0; first < inputs.size(); first += kJoinedInGroup) {
      const auto group = absl::MakeSpan(inputs).subspan(first, kJoinedInGroup);
      groups.push_back(Concat(op, Values(group.begin(), group.end()), axis));
    }
    return Concat(op, groups, axis);
  }
  Shape shape = inputs[0].shape().With(axis, 0);
  Values parts;
  std::vector<Dim> starts;
  for (Value input : inputs) {
    ExpectSameType(inputs[0], input);
    Expect(input.rank() == shape.rank(), "expected inputs of one rank, got ", inputs[0].type(),
           " and ", input.type());
    for (int64_t other : OtherAxes({axis}, shape.rank())) {
      op.Require(Eq(input.dim(other), shape[other]), "expected shapes that differ on axis ", axis,
                 " only, got ", inputs[0].shape(), " and ", input.shape());
      if (input.dim(other).constant()) shape[other] = input.dim(other);
    }
    if (input.dim(axis) == 0) continue;
    parts.push_back(input);
    starts.push_back(shape[axis]);
    shape[axis] += input.dim(axis);
  }
  if (parts.empty()) return inputs[0];
  return op.Generate(inputs[0].dtype(), shape,
                     [&](const Index& at) { return ConcatElement(parts, starts, axis, at); });
}

}  // namespace limber
