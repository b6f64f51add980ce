#include "compiler/backends/block_rounding.h"

#include "compiler/backends/rounding.h"
#include "compiler/ir/nearest_level.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/reduce.h"
#include "kernels/cpu/block_matmul.h"

namespace limber {
namespace {

using cpu::CompactScale;
using enum DType;

// No depth's weights are enlarged by more than this.
constexpr double kMostEnlargement = 16;

// What is divided by counts as at least this.
constexpr double kLeastSize = 0x1p-100;

// Combines `term` of the depths of the block from `first` on. The last stands in for those past it.
Expr OverBlock(Op combine, Expr first, Dim depth, absl::FunctionRef<Expr(Expr k)> term) {
  return Reduce(combine, cpu::kBlockLength, [&](Expr i) {
    return term(depth % cpu::kBlockLength == 0 ? first + i : Min(first + i, depth - 1));
  });
}

}  // namespace

DepthProfile ProfileOf(Builder& op, Value weights) {
  const Shape& shape = weights.shape();
  const Value in_depth =
      GreatestMagnitudes(op, shape, 2, [&](const Index& at) { return weights[at]; });
  const Value greatest = Map(op, ReduceAxes(op, in_depth, {1}, Op::kMaximum),
                             [](Expr x) { return Max(x, kLeastSize); });
  const Value lengths = ReduceAxes(
      op, kFloat32, shape, {2}, Op::kAdd,
      [&](const Index& at) {
        const Expr relative = Widen(weights[at]) * (1 / greatest[at]);
        return relative * relative;
      },
      [](Expr squares) { return Max(Sqrt(squares), kLeastSize); });
  const Value total = ReduceAxes(op, lengths, {1}, Op::kAdd);

  const Index at = {0, LoopIndex({shape[1]})[0], 0};
  const Expr relative = lengths[at] / total[at] * Cast(kFloat32, shape[1]);
  const Expr small = Clamp(relative, 1 / kMostEnlargement, 1);
  const Expr large = Clamp(relative, 1, kMostEnlargement);
  return {.scales = op.Materialize({shape[1]}, greatest[at] * kMostEnlargement * small),
          .importance = op.Materialize({shape[1]}, large * large / small)};
}

BlockParameters Expanded(Expr compact, int64_t bits) {
  const Expr wide = Cast(kInt32, compact);
  return {Bitcast(kFloat32, (wide << CompactScale::kShift) + CompactScale::kLeastBits),
          Cast(kFloat32,
               (wide & (CompactScale::kZeroPoints - 1)) + CompactScale::LeastZeroPoint(bits))};
}

Expr BlockRounding::Nearest(Expr scaled, const BlockParameters& parameters) const {
  return NearestLevel{bits == 4 ? kUInt4 : kUInt8, scaled * (1 / parameters.scale),
                      parameters.zero_point}
      .Centered();
}

Expr BlockRounding::ScaleOf(Expr first, Expr column) const {
  auto over_block = [&](Op combine, absl::FunctionRef<Expr(Expr scaled, Expr k)> term) {
    return OverBlock(combine, first, weights.dim(1),
                     [&](Expr k) { return term(Scaled({0, k, column}), k); });
  };
  const Expr above = Max(over_block(Op::kMaximum, [](Expr x, Expr) { return x; }), 0);
  const Expr below = Max(over_block(Op::kMaximum, [](Expr x, Expr) { return -x; }), 0);
  const int top = (1 << bits) - 1;
  const int least_zero = CompactScale::LeastZeroPoint(bits);
  const Expr covering = Max((above + below) / top, Max(above, below) / (top - least_zero));
  const Expr fit = (Bitcast(kInt32, covering) - CompactScale::kLeastBits) >> CompactScale::kShift;

  // With few levels, clipping the extremes by up to a fifth may serve the others better. With many,
  // a slightly larger scale may happen to fit better.
  const int scales = bits == 4 ? 20 : 4;
  const int stride = (bits == 4 ? 2 : 1) * CompactScale::kZeroPoints;
  const Expr best = Reduce(Op::kMinimum, {scales, 2}, [&](const Index& trial) {
    const Expr unrounded = fit + (3 - Cast(kInt32, trial[0])) * stride;
    const Expr code = Clamp(unrounded, 0, UINT16_MAX) & -CompactScale::kZeroPoints;
    const Expr centering =
        top / 2.0 - least_zero + (below - above) / 2 / Expanded(code, bits).scale;
    const Expr zero =
        Cast(kInt32, Clamp(centering + Cast(kFloat32, trial[1]), 0, CompactScale::kZeroPoints - 1));
    const BlockParameters parameters = Expanded(code + zero, bits);
    const Expr error = over_block(Op::kAdd, [&](Expr x, Expr k) {
      const Expr difference = Nearest(x, parameters) * parameters.scale - x;
      return difference * difference * depths.importance[{k}];
    });
    // The error's leading bits order the trials, and the rest say which it was.
    return (Bitcast(kInt32, error) & ~int32_t{UINT16_MAX}) | (code + zero);
  });
  return Cast(kUInt16, best);
}

Expr BlockRounding::ValueOf(const Index& at, Expr compact) const {
  const BlockParameters parameters = Expanded(compact, bits);
  return Cast(kInt32, Nearest(Scaled(at), parameters) + parameters.zero_point);
}

FineRounding::FineRounding(Builder& op, Value weights) : weights(weights) {
  auto mean = [&](Value x, int axis) {
    return ReduceAxes(op, kFloat32, x.shape(), {axis}, Op::kAdd, [&](const Index& at) {
      return Abs(Widen(x[at])) / Cast(kFloat32, x.dim(axis));
    });
  };
  const Value sizes = mean(weights, 2);
  const Value usual = mean(sizes, 1);
  const Shape depths = {weights.dim(1)};
  const Index at = {0, LoopIndex(depths)[0], 0};
  units = op.Materialize(depths, LeadingBit(Max(Min(sizes[at], usual[at]), kLeastSize)));
}

Expr FineRounding::ScaleOf(Expr first, Expr column) const {
  auto magnitudes = [&](Op combine) {
    return OverBlock(combine, first, weights.dim(1),
                     [&](Expr k) { return Abs(Widen(weights[{0, k, column}])) / units[{k}]; });
  };
  // Rounding may add half a level to each.
  const Expr least = Max(magnitudes(Op::kAdd) / (cpu::kMostBlockTotal - cpu::kBlockLength),
                         magnitudes(Op::kMaximum) / INT16_MAX);
  return Cast(kBFloat16, 2 * LeadingBit(Max(least, kLeastSize)));
}

Expr FineRounding::ValueOf(const Index& at, Expr scale) const {
  return Bitcast(kUInt16,
                 NearestLevel{kInt16, Widen(weights[at]) / units[{at[1]}] / Widen(scale)}.Stored());
}

}  // namespace limber
