#include "compiler/backends/block_weights.h"

#include <algorithm>

#include "compiler/backends/block_rounding.h"
#include "compiler/backends/lowering.h"
#include "kernels/cpu/images.h"

namespace limber {
namespace {

using cpu::kBlockLength;
using cpu::kPanelWidth;
using enum DType;

// Of weights with this shape.
Shape BlocksInPanels(const Shape& shape) {
  return {CeilDivide(shape[2], kPanelWidth), CeilDivide(shape[1], kBlockLength), kPanelWidth};
}

// The last depth and column stand in for those past them.
Index Within(const Shape& shape, Expr k, Expr column) {
  auto clamped = [](Expr at, Dim size) {
    return (*at.size() < size).proved() ? at : Min(at, size - 1);
  };
  return {0, clamped(k, shape[1]), clamped(column, shape[2])};
}

// [panels, blocks, kPanelWidth] of what `parameter` gives for the first weight of each block.
Value ForEachBlock(Builder& op, const Shape& shape, Builder::Element parameter) {
  const Index at = LoopIndex(BlocksInPanels(shape));
  return op.Materialize(BlocksInPanels(shape), parameter(Within(shape, at[1] * kBlockLength,
                                                                at[0] * kPanelWidth + at[2])));
}

// The element for a weight's block, of what ForEachBlock gave.
Expr OfBlock(Value parameters, Expr k, Expr column) {
  return parameters[{column / kPanelWidth, k / kBlockLength, column % kPanelWidth}];
}

// What makes a value of `dtype` unsigned.
int OffsetOf(DType dtype, int bits) { return IsSigned(dtype) ? 1 << (bits - 1) : 0; }

cpu::ScaleFormat FormatOf(DType dtype) {
  if (dtype == kFloat32) return cpu::ScaleFormat::kFloat32;
  return dtype == kFloat16 ? cpu::ScaleFormat::kFloat16 : cpu::ScaleFormat::kBFloat16;
}

}  // namespace

BlockWeights::BlockWeights(int bits, bool rounds_rows)
    : parts_{.bits = bits, .left_bits = rounds_rows ? std::min(2 * bits, 16) : 32} {}

bool BlockWeights::CanHoldShape(const Shape& shape) {
  return shape[0] == 1 && (shape[1] <= cpu::kMostBlockedDepth).proved();
}

bool BlockWeights::CanHold(const composite::Factor& factor) {
  return factor.block != 0 && factor.block % kBlockLength == 0 &&
         CanHoldShape(factor.values.shape());
}

BlockWeights BlockWeights::Of(Builder& op, const composite::Factor& factor, bool rounds_rows) {
  const Shape& shape = factor.values.shape();
  const int bits = std::max(Info(factor.dtype()).bits, 4);
  auto from_zero = [&](Expr value) { return Cast(kInt32, value) + OffsetOf(factor.dtype(), bits); };

  BlockWeights weights(bits, rounds_rows);
  weights.PackValues(op, shape, [&](Expr k, Expr column) {
    return from_zero(factor.values[Within(shape, k, column)]);
  });
  weights.parts_.scale_format = cpu::ScaleFormat::kFloat32;
  if (factor.scale) {
    const Value scales =
        ForEachBlock(op, shape, [&](const Index& at) { return BeforeWidening(factor.scale[at]); });
    weights.parts_.scales = scales;
    weights.parts_.scale_format = FormatOf(scales.dtype());
  }
  const Value zero_points = ForEachBlock(op, shape, [&](const Index& at) {
    if (!factor.zero_point) return Cast(kUInt8, from_zero(0));
    const std::optional<Scalar> uniform = UniformElement(factor.zero_point);
    return Cast(kUInt8, from_zero(uniform ? *uniform : factor.zero_point[at]));
  });
  if (UniformElement(zero_points) != Scalar::FromInteger(kUInt8, 1 << (bits - 1)))
    weights.parts_.zero_points = zero_points;
  return weights;
}

BlockWeights BlockWeights::Rounding(Builder& op, Value given, int bits) {
  const Shape& shape = given.shape();
  BlockWeights weights(bits, /*rounds_rows=*/true);
  auto round_by = [&](const auto& rounding) {
    weights.parts_.depth_scales = rounding.depth_scales();
    weights.parts_.scales =
        ForEachBlock(op, shape, [&](const Index& at) { return rounding.ScaleOf(at[1], at[2]); });
    weights.PackValues(op, shape, [&](Expr k, Expr column) {
      return rounding.ValueOf(Within(shape, k, column), weights.StoredScaleAt(k, column));
    });
  };
  if (bits == 16) {
    weights.parts_.scale_format = cpu::ScaleFormat::kBFloat16;
    round_by(FineRounding(op, given));
  } else {
    round_by(BlockRounding{given, ProfileOf(op, given), bits});
  }
  return weights;
}

void BlockWeights::PackValues(Builder& op, const Shape& shape,
                              absl::FunctionRef<Expr(Expr, Expr)> value) {
  const Shape packed = BlocksInPanels(shape).Inserting(2, layout().words());
  const Index at = LoopIndex(packed);
  const int64_t in_word = kBlockLength / layout().words();
  Expr word = Cast(kUInt32, 0);
  for (int64_t i = 0; i < in_word; ++i) {
    const Expr k = at[1] * kBlockLength + at[2] * in_word + i;
    word = word | Cast(kUInt32, value(k, at[0] * kPanelWidth + at[3])) << layout().ShiftOf(i);
  }
  parts_.values = op.Materialize(packed, word);
}

std::string BlockWeights::routine() const {
  const DType left = layout().left_bits == 32   ? kFloat32
                     : layout().left_bits == 16 ? kInt16
                                                : kInt8;
  return cpu::TiledName("block_matmul", left, bits() == 4 ? kUInt4 : bits() == 8 ? kUInt8 : kInt16);
}

cpu::BlockProductOf<Symbolic> BlockWeights::Product(Dim columns,
                                                    primitive::Call::Hook epilogue) const {
  return {.columns = columns,
          .depth_scales = parts_.depth_scales,
          .values = parts_.values,
          .scale_format = parts_.scale_format,
          .scales = parts_.scales,
          .zero_points = parts_.zero_points,
          .epilogue = std::move(epilogue)};
}

Expr BlockWeights::StoredScaleAt(Expr k, Expr column) const {
  return OfBlock(parts_.scales.tensor(), k, column);
}

Expr BlockWeights::ValueAt(DType dtype, Expr k, Expr column) const {
  const Expr word =
      parts_.values.tensor()[{column / kPanelWidth, k / kBlockLength,
                              layout().WordOf(k % kBlockLength), column % kPanelWidth}];
  const Expr stored =
      Cast(kInt32, word >> Cast(kUInt32, layout().ShiftOf(k))) & ((1 << bits()) - 1);
  return Cast(dtype, stored - OffsetOf(dtype, bits()));
}

Expr BlockWeights::LevelAt(Expr k, Expr column) const {
  if (bits() == 16) return Cast(kFloat32, Bitcast(kInt16, ValueAt(kUInt16, k, column)));
  Expr zero_point = Cast(kFloat32, 1 << (bits() - 1));
  if (const Value zero_points = parts_.zero_points.tensor())
    zero_point = Cast(kFloat32, OfBlock(zero_points, k, column));
  if (parts_.scale_format == cpu::ScaleFormat::kCompact)
    zero_point = Expanded(StoredScaleAt(k, column), bits()).zero_point;
  // The last digits of 2^23 count in ones, and setting them costs less than a conversion.
  const Expr base = Cast(kFloat32, 0x1p23);
  return Bitcast(kFloat32, Bitcast(kUInt32, base) | ValueAt(kUInt32, k, column)) -
         (base + zero_point);
}

Expr BlockWeights::ScaleAt(Expr k, Expr column) const {
  if (!parts_.scales.tensor()) return Cast(kFloat32, 1);
  const Expr stored = StoredScaleAt(k, column);
  return parts_.scale_format == cpu::ScaleFormat::kCompact ? Expanded(stored, bits()).scale
                                                           : Widen(stored);
}

Expr BlockWeights::DepthScaleAt(Expr k) const {
  const Value scales = parts_.depth_scales.tensor();
  return scales ? scales[{k}] : Cast(kFloat32, 1);
}

Expr BlockWeights::WeightAt(Expr k, Expr column) const {
  return LevelAt(k, column) * ScaleAt(k, column) * DepthScaleAt(k);
}

}  // namespace limber
