#include <cmath>

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/counting.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/norms.h"
#include "compiler/ops/order_statistics.h"

namespace limber::torch_import {
namespace {

// The values and the indices of a statistic along `dim`.
Values Along(Builder& op, AtenNode& node, absl::FunctionRef<Ranking(Value, int64_t)> statistic) {
  const int64_t axis = node.Int("dim", -1);
  const auto [values, positions] = statistic(WithAnAxis(op, node.self()), axis);
  if (node.Flag("keepdim")) return {values, positions};
  return {Squeeze(op, values, {axis}), Squeeze(op, positions, {axis})};
}

Outputs AdaptKthValue(Builder& op, AtenNode& node) {
  return Along(op, node,
               [&](Value x, int64_t axis) { return KthLeast(op, x, node.Size(op, "k"), axis); });
}

Outputs AdaptMode(Builder& op, AtenNode& node) {
  return Along(op, node, [&](Value x, int64_t axis) { return MostFrequent(op, x, axis); });
}

Adapter Median(Nans nans) {
  return [=](Builder& op, AtenNode& node) {
    auto median = [&](Value x, int64_t axis) { return LowerMedian(op, x, axis, nans); };
    if (node.Has("dim")) return Along(op, node, median);
    const Value x = node.self();
    const Expr of_nothing = IsFloat(x.dtype()) ? Expr(NAN) : Expr(Lowest(x.dtype()));
    return op.If(
        x.count() > 0, [&] { return Values{median(Reshape(op, x, {x.count()}), 0).values}; },
        [&] { return Values{Full(op, x.dtype(), {1}, of_nothing)}; });
  };
}

Adapter Quantile(Nans nans) {
  return [=](Builder& op, AtenNode& node) {
    const Value x = node.self();
    const Value fractions = AsTensor(op, node.Get("q"), x.dtype());
    const auto between = static_cast<Between>(
        node.Choice("interpolation", {"linear", "lower", "higher", "midpoint", "nearest"}));
    const int64_t axis = node.Int("dim", 0);
    const bool is_flat = !node.Has("dim") || x.rank() == 0;
    const Value rows = is_flat ? Reshape(op, x, {x.count()}) : x;
    Shape shape = rows.shape().Without(axis);
    if (node.Flag("keepdim")) shape = is_flat ? Shape(x.rank(), 1) : x.shape().With(axis, 1);
    return Reshape(op, Quantiles(op, rows, fractions, axis, between, nans),
                   fractions.shape().Then(shape));
  };
}

Outputs AdaptBinCount(Builder& op, AtenNode& node) {
  const Value x = node.self();
  Expect(x.rank() == 1, "expected a list, got ", x.type());
  const Value weights = node.Has("weights") ? Convert(op, node.Tensor("weights"), node.dtype())
                                            : Full(op, node.dtype(), x.shape(), 1);
  return BinCount(op, x, weights, node.Size(op, "minlength", 0));
}

// Equal bounds stand for those of the data. If these are equal too, each moves out by 1.
Outputs AdaptHistogram(Builder& op, AtenNode& node) {
  const Value x = node.self();
  const double least = node.Float("min", 0);
  const double greatest = node.Float("max", 0);
  Expect(least <= greatest, "expected a range, got ", least, " to ", greatest);
  auto bound = [&](Op extreme, double given) {
    const Expr fixed = Cast(DType::kFloat64, given);
    const Expr found = Reduce(extreme, x.shape(), [&](const Index& at) { return x[at]; });
    return Full(op, DType::kFloat64, {},
                Select(Condition(least == greatest) && x.count() > 0, Cast(fixed.dtype(), found),
                       fixed))[{}];
  };
  const Expr low = bound(Op::kMinimum, least);
  const Expr high = bound(Op::kMaximum, greatest);
  op.Require(Ne(op.SizeOf(IsFinite(low) && IsFinite(high)), 0), "expected a finite range");
  const Expr margin = Cast(DType::kFloat64, Eq(low, high));
  return Convert(op, Histogram(op, x, node.Size(op, "bins", 100), low - margin, high + margin),
                 node.dtype());
}

Outputs AdaptDistance(Builder& op, AtenNode& node) {
  const Value differences = Pointwise(op, node, {node.self(), node.Get("other")}, Promotion::kReal,
                                      [](const Elements& x) { return x[0] - x[1]; });
  const Axes all = AxisRange(0, differences.rank());
  return Reshape(op, VectorNorm(op, differences, node.Float("p", 2), all), {});
}

const AtenFamily kFamily("Statistics", {
                                           {"bincount", AdaptBinCount},
                                           {"dist", AdaptDistance},
                                           {"histc", AdaptHistogram},
                                           {"kthvalue", AdaptKthValue},
                                           {"median", Median(Nans::kPropagate)},
                                           {"mode", AdaptMode},
                                           {"nanmedian", Median(Nans::kIgnore)},
                                           {"nanquantile", Quantile(Nans::kIgnore)},
                                           {"quantile", Quantile(Nans::kPropagate)},
                                       });

}  // namespace
}  // namespace limber::torch_import
