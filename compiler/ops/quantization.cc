#include "compiler/ops/quantization.h"

#include <functional>

#include "compiler/ir/nearest_level.h"
#include "compiler/ops/cast.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"

namespace limber {
namespace {

// x - zero_point, as `dtype`.
Value Center(Builder& op, Value x, Value zero_point, DType dtype) {
  if (!zero_point) return Convert(op, x, dtype);
  ExpectSameType(x, zero_point);
  RequireBroadcastsTo(op, zero_point, x.shape());
  const DType exact = IsInteger(x.dtype()) ? DType::kInt32 : DType::kFloat32;
  return op.Generate(dtype, x.shape(), [&](const Index& at) {
    return Cast(exact, x[at]) - Cast(exact, Broadcasted(zero_point, x.shape(), at));
  });
}

// Stores `scaled`, a real number that has been divided by its scale.
Value Encode(Builder& op, DType dtype, const Shape& shape, Value zero_point, bool saturate,
             Builder::Element scaled) {
  if (zero_point) RequireBroadcastsTo(op, zero_point, shape);
  return op.Generate(dtype, shape, [&](const Index& at) {
    const Expr zero = zero_point ? Broadcasted(zero_point, shape, at) : Expr(0);
    Expr level = Widen(scaled(at));
    if (IsInteger(dtype) && Info(dtype).bits <= 16 && level.dtype() == DType::kFloat32)
      return NearestLevel{dtype, level, zero}.Stored();
    if (IsInteger(dtype)) level = Round(level);
    if (zero_point) level = level + Cast(level.dtype(), zero);
    return saturate || IsInteger(dtype) ? SaturatingCast(dtype, level) : level;
  });
}

}  // namespace

Value SpreadParameter(Builder& op, Value parameter, const Shape& shape, int64_t axis,
                      int64_t block_size) {
  Expect(block_size >= 0, "expected a block size of 0 or more, got ", block_size);
  if (!parameter) return parameter;
  const bool has_axis = -shape.rank() <= axis && axis < shape.rank();
  if (parameter.count() == 1 || !has_axis) {
    return Full(op, parameter.dtype(), {}, SoleElement(op, parameter, "a scale or zero point"));
  }
  if (block_size == 0) {
    Expect(parameter.rank() == 1, "expected a scalar or a list for a scale or zero point, got ",
           parameter.type());
    const int later_axes = shape.rank() - 1 - NormalizeAxis(axis, shape.rank());
    return Unsqueeze(op, parameter, AxisRange(1, 1 + later_axes));
  }
  const Shape blocks = shape.With(axis, CeilDivide(shape[axis], block_size));
  RequireBroadcastsTo(op, parameter, blocks);
  return op.Generate(parameter.dtype(), shape, [&](const Index& at) {
    return Broadcasted(parameter, blocks, at.With(axis, at[axis] / block_size));
  });
}

Value Quantize(Builder& op, Value x, const Quantization& quantization, DType dtype, DType precision,
               bool saturate) {
  RequireBroadcastsTo(op, quantization.scale, x.shape());
  return Encode(op, dtype, x.shape(), quantization.zero_point, saturate, [&](const Index& at) {
    const Expr scale = Broadcasted(quantization.scale, x.shape(), at);
    return Cast(precision, Cast(precision, x[at]) / Cast(precision, scale));
  });
}

Value Dequantize(Builder& op, Value x, const Quantization& quantization, DType dtype) {
  RequireBroadcastsTo(op, quantization.scale, x.shape());
  const Value centered = Center(op, x, quantization.zero_point, ComputeType(dtype));
  return op.Generate(dtype, x.shape(), [&](const Index& at) {
    return centered[at] * Cast(centered.dtype(), Broadcasted(quantization.scale, x.shape(), at));
  });
}

Quantization FitQuantization(Builder& op, Value x) {
  ExpectFloat(x);
  auto bound = [&](Op extreme) {
    // Row by row first, which threads can share.
    const Value rows = x.rank() < 2 ? x : ReduceAxes(op, x, {x.rank() - 1}, extreme);
    const Expr found = Reduce(extreme, rows.shape(), [&](const Index& at) { return rows[at]; });
    return Full(op, x.dtype(), {}, Apply(extreme, {found, 0}));
  };
  const Value least = bound(Op::kMinimum);
  const Value scale = Map(op, least, bound(Op::kMaximum), [](Expr low, Expr high) {
    return Select(Eq(low, high), 1, (high - low) / UINT8_MAX);
  });
  return {scale, Quantize(op, Map(op, least, std::negate()), {scale}, DType::kUInt8, x.dtype())};
}

Value RoundedToBytes(Builder& op, Value x) {
  const Quantization fitted = FitQuantization(op, x);
  return Dequantize(op, Quantize(op, x, fitted, DType::kUInt8, x.dtype()), fitted, x.dtype());
}

Value CenteredMatMul(Builder& op, Value a, Value a_zero, Value b, Value b_zero) {
  Expect(ByteSize(a.dtype()) == 1 && ByteSize(b.dtype()) == 1, "expected 8-bit factors, got ",
         a.type(), " and ", b.type());
  const DType dtype = IsFloat(a.dtype()) || IsFloat(b.dtype()) ? DType::kFloat32 : DType::kInt32;
  const Value left = Center(op, a, a_zero, dtype);
  return MatMul(op, left, Center(op, b, b_zero, dtype));
}

Value Requantize(Builder& op, Value sums, Value factor, Value zero_point) {
  RequireBroadcastsTo(op, factor, sums.shape());
  return Encode(op, zero_point.dtype(), sums.shape(), zero_point, /*saturate=*/true,
                [&](const Index& at) {
                  const Expr scale = Widen(Broadcasted(factor, sums.shape(), at));
                  return Cast(scale.dtype(), sums[at]) * scale;
                });
}

Value QuantizedMatMul(Builder& op, Value a, const Quantization& of_a, Value b,
                      const Quantization& of_b, const Quantization& of_result) {
  const Value sums = CenteredMatMul(op, a, of_a.zero_point, b, of_b.zero_point);
  const Value factor = MapAll(op, DType::kFloat32, {of_a.scale, of_b.scale, of_result.scale},
                              [](const auto& scale) { return scale[0] * scale[1] / scale[2]; });
  return Requantize(op, sums, factor, of_result.zero_point);
}

}  // namespace limber
