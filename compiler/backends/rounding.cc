#include "compiler/backends/rounding.h"

#include <limits>

#include "compiler/ir/nearest_level.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/reduce.h"
#include "kernels/cpu/routines.h"

namespace limber {
namespace {

using composite::Factor;
using enum DType;

// Its reciprocal is finite.
constexpr double kLeastScale = std::numeric_limits<float>::min();

// No dot product of two vectors of these lengths reaches 2^31, even after rounding.
constexpr double kRowLength = INT16_MAX;
constexpr double kColumnLength = 60000;

Value Levels(Builder& op, DType dtype, const Shape& shape, Builder::Element x, Value scale,
             Value zero_point = {}) {
  const Index at = LoopIndex(shape);
  return op.Materialize(
      shape,
      NearestLevel{dtype, x(at) * (1 / scale[at]), zero_point ? zero_point[at] : Expr(0)}.Stored());
}

// As int16, with each vector along `axis` no longer than `length`.
Factor WithinLength(Builder& op, const Shape& shape, int axis, double length, Builder::Element x) {
  const Value greatest = GreatestMagnitudes(op, shape, axis, x);
  const Value squares = ReduceAxes(op, kFloat32, shape, {axis}, Op::kAdd, [&](const Index& at) {
    const Expr relative = x(at) * (1 / greatest[at]);
    return relative * relative;
  });
  const Value scale = Map(op, greatest, squares, [&](Expr most, Expr sum) {
    return Max(most * Max(Sqrt(sum) / length, 1.0 / INT16_MAX), kLeastScale);
  });
  return {.values = Levels(op, kInt16, shape, x, scale), .scale = scale};
}

Value SizesOfDepths(Builder& op, Value weights) {
  return GreatestMagnitudes(op, weights.shape(), 2,
                            [&](const Index& at) { return Cast(kFloat32, weights[at]); });
}

// The `shared` sizes if they are nearly in proportion to one's `own`, and else those.
Value SharedIfAlike(Builder& op, Value own, Value shared) {
  // The errors can grow by as much, and are then still below bfloat16's.
  constexpr double kMostSpread = 16;
  auto extreme = [&](Op which) {
    return Reduce(which, own.shape(), [&](const Index& at) { return shared[at] / own[at]; });
  };
  const Value are_alike =
      op.Materialize({}, extreme(Op::kMaximum) / extreme(Op::kMinimum) <= kMostSpread);
  return Where(op, are_alike, shared, own);
}

enum Summary { kAbove, kBelow, kTotal, kSummaries };

Op CombinerOf(int summary) { return summary == kTotal ? Op::kAdd : Op::kMaximum; }

// The summaries over the axes from `first` on, side by side so that one kernel makes them all.
Value Summarized(Builder& op, const Shape& shape, int first,
                 absl::FunctionRef<Expr(const Index& at, int summary)> term) {
  const Shape result = shape.Before(first).Then({int{kSummaries}});
  const Index at = LoopIndex(result);
  auto of = [&](int summary) {
    return Reduce(CombinerOf(summary), shape.From(first),
                  [&](const Index& k) { return term(at.Before(-1).Then(k), summary); });
  };
  return op.Materialize(result, Select(Eq(at[-1], int{kAbove}), of(kAbove),
                                       Select(Eq(at[-1], int{kBelow}), of(kBelow), of(kTotal))));
}

}  // namespace

Value GreatestMagnitudes(Builder& op, const Shape& shape, int axis, Builder::Element x) {
  return ReduceAxes(
      op, kFloat32, shape, {axis}, Op::kMaximum, [&](const Index& at) { return Abs(x(at)); },
      [](Expr greatest) { return Max(greatest, kLeastScale); });
}

Factor WeightsAsBytes(Builder& op, Value weights) {
  auto weight = [&](const Index& at) { return weights[at]; };
  const Value scale = Map(op, GreatestMagnitudes(op, weights.shape(), 1, weight),
                          [](Expr greatest) { return Max(greatest / INT8_MAX, kLeastScale); });
  return {.values = Levels(op, kInt8, weights.shape(), weight, scale),
          .scale = scale,
          .is_constant = true};
}

Factor ActivationsAsBytes(Builder& op, Value x, int first_shared_axis) {
  const Shape& shape = x.shape();
  // Line by line first, which threads can share.
  const int first_in_line = std::max(first_shared_axis, x.rank() - 2);
  Value summaries = Summarized(op, shape, first_in_line, [&](const Index& at, int summary) {
    return summary == kAbove ? x[at] : summary == kBelow ? -x[at] : Abs(x[at]);
  });
  if (first_in_line > first_shared_axis) {
    summaries =
        Summarized(op, shape.Before(first_in_line), first_shared_axis,
                   [&](const Index& at, int summary) { return summaries[at.Then({summary})]; });
  }

  const Shape shared = shape.Before(first_shared_axis).Then(Shape(x.rank() - first_shared_axis, 1));
  const Index at = LoopIndex(shared);
  auto summary = [&](int which) {
    return Max(summaries[at.Before(first_shared_axis).Then({which})], 0);
  };
  const Expr to_fit = summary(kAbove) / UINT8_MAX + summary(kBelow) / UINT8_MAX;
  const Expr to_be_fast = summary(kTotal) / Cast(kFloat32, Product(shape.From(first_shared_axis)) *
                                                               (cpu::kFastMeanLevel - 1));
  const Value scale = op.Materialize(shared, Max(Max(to_fit, to_be_fast), kLeastScale));
  const Value zero_point =
      op.Materialize(shared, NearestLevel{kUInt8, summary(kBelow) / scale[at]}.Stored());
  return {.values = Levels(
              op, kUInt8, shape, [&](const Index& at) { return x[at]; }, scale, zero_point),
          .zero_point = zero_point,
          .scale = scale};
}

std::pair<Factor, Factor> AsPairs(Builder& op, Value rows, Value weights, Value family) {
  // Each depth's weights hand their size to the rows. The errors then follow the size of the
  // products, as those of floats do, even where features have very different units.
  Value sizes = SizesOfDepths(op, weights);
  if (family) sizes = SharedIfAlike(op, sizes, SizesOfDepths(op, family));
  const Factor left = WithinLength(op, rows.shape(), 2, kRowLength, [&](const Index& at) {
    return rows[at] * sizes[{at[0], at[2], 0}];
  });
  Factor right = WithinLength(op, weights.shape(), 1, kColumnLength,
                              [&](const Index& at) { return weights[at] / sizes[at]; });
  right.is_constant = true;
  return {left, right};
}

}  // namespace limber
