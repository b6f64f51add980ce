#include "compiler/backends/cpu/balance.h"

#include <cmath>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/reduce.h"

namespace limber {
namespace {

using enum DType;

// Smaller weights count as 0. Sums of larger ones could overflow before a row's scale is applied.
constexpr double kLeastScale = 1e-30;
constexpr double kGreatestScale = 1e20;
// Some column must be this strong, so that those which count as 0 are lost beside it.
constexpr double kLeastStrongestScale = 1e-12;

// A balanced weight w makes the error of a lone term 1 / |w| times that of a plain sum, counted up
// to kMostAmplification. In learned weights the mean of that is 7 to 100, along any column or
// depth.
constexpr double kMostAmplification = 1 << 12;
constexpr double kMostMeanAmplification = 128;
constexpr int kZerosByChance = 3;
// A column is judged in stretches this long. It then has too few zeros in any block of the depth to
// ignore all the weighty terms of a row: see routines/balanced_block.h.
constexpr int64_t kStretch = 256;

// Weights in so many steps of their column's scale can give exact sums, which a model may rely on.
// A short column of 16-bit floats can lie on the fine steps by chance, but not all of them.
constexpr double kCoarseSteps = 1 << 10;
constexpr double kFineSteps = 1 << 16;

// Whether balancing pays if there are enough rows.
bool CanPay(const Shape& panels) {
  const std::optional<int64_t> count = panels[1].constant();
  const std::optional<int64_t> depth = panels[2].constant();
  return panels[0] == 1 && count && depth &&
         cpu::BalancingPays(INFINITY, *count * cpu::kPanelWidth, *depth);
}

Value Reciprocals(Builder& op, Value scales) {
  return Map(op, scales, [](Expr scale) { return Select(Abs(scale) > kLeastScale, 1 / scale, 0); });
}

Value RootMeanSquares(Builder& op, const Shape& shape, const Axes& axes, Builder::Element x) {
  return ReduceAxes(
      op, kFloat32, shape, axes, Op::kAdd,
      [&](const Index& at) { return Cast(kFloat64, x(at)) * Cast(kFloat64, x(at)); },
      [&](Expr total) { return Sqrt(total / Cast(kFloat64, Product(shape.Pick(axes)))); });
}

// Without a pattern, so that the excess of a row or a column of one sign does not pile up.
Value WithScatteredSigns(Builder& op, Value depth_scales) {
  return op.Generate(kFloat32, depth_scales.shape(), [&](const Index& at) {
    const Expr k = Cast(kUInt32, at[2]);
    return Select(k * k * 0x9e3779b1 >= 0x80000000, -depth_scales[at], depth_scales[at]);
  });
}

Expr Any(Value tensor, absl::FunctionRef<Expr(const Index&)> holds) {
  return Reduce(Op::kMaximum, tensor.shape(), holds);
}

}  // namespace

cpu::BalanceOf<Symbolic> BalanceOfPanels(Builder& op, Value panels) {
  const Shape& shape = panels.shape();
  if (!IsFloat(panels.dtype()) || !CanPay(shape)) return {};
  const Axes along_column = {2};
  const Axes along_depth = {1, 3};
  auto weight = [&](const Index& at) { return Cast(kFloat32, panels[at]); };
  auto scales_of = [&](const Axes& axes, Value others) {
    return RootMeanSquares(op, shape, axes,
                           [&](const Index& at) { return weight(at) * others[at]; });
  };
  // The columns are levelled first, so that the strongest do not decide the scales of the depth.
  const Value levelling = Reciprocals(op, RootMeanSquares(op, shape, along_column, weight));
  const Value depth_scales = WithScatteredSigns(op, scales_of(along_depth, levelling));
  const Value of_depth = Reciprocals(op, depth_scales);
  const Value column_scales = scales_of(along_column, of_depth);
  const Value of_columns = Reciprocals(op, column_scales);

  auto amplification = [&](const Index& at) {
    const Expr balanced = weight(at) * of_columns[at] * of_depth[at];
    return Select(Eq(of_columns[at], 0) || Eq(of_depth[at], 0), 0,
                  1 / (Abs(balanced) + 1 / kMostAmplification));
  };
  auto is_sparse = [&](const Shape& domain, const Axes& axes, Builder::Element term) {
    const Value totals = ReduceAxes(op, kFloat32, domain, axes, Op::kAdd, term);
    const Expr count = Cast(kFloat32, Product(domain.Pick(axes)));
    return Any(totals, [&](const Index& at) {
      return totals[at] > kMostMeanAmplification * count + kZerosByChance * kMostAmplification;
    });
  };
  const Shape stretches = {CeilDivide(shape[2], kStretch), shape[1], Min(shape[2], Dim(kStretch)),
                           shape[3]};
  auto in_stretch = [&](const Index& at) {
    const Expr k = at[0] * kStretch + at[2];
    return If(k < shape[2], amplification({0, at[1], k, at[3]}), 0);
  };
  // Whether some column that is not 0 lies on the steps, or else off them.
  auto any_column = [&](double step_count, bool on_steps) {
    const Value distances =
        ReduceAxes(op, kFloat32, shape, along_column, Op::kMaximum, [&](const Index& at) {
          const Expr steps = weight(at) * Max(LeadingBit(levelling[at]) * step_count, 1);
          return Abs(steps - Round(steps));
        });
    return Any(distances, [&](const Index& at) {
      return (on_steps ? Eq(distances[at], 0) : Ne(distances[at], 0)) && Ne(of_columns[at], 0);
    });
  };
  const Expr is_exact =
      any_column(kCoarseSteps, /*on_steps=*/true) || !any_column(kFineSteps, /*on_steps=*/false);
  const Expr is_moderate =
      !Any(column_scales, [&](const Index& at) { return !(column_scales[at] < kGreatestScale); }) &&
      Any(column_scales, [&](const Index& at) { return column_scales[at] > kLeastStrongestScale; });
  const Expr is_dense = !is_sparse(stretches, along_column, in_stretch) &&
                        !is_sparse(shape, along_depth, amplification);
  return {.is_safe = op.Materialize({}, is_moderate && is_dense && !is_exact),
          .depth_scales = depth_scales,
          .depth_reciprocals = of_depth,
          .column_scales = column_scales,
          .column_reciprocals = of_columns};
}

}  // namespace limber
