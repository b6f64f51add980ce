// These keep to the forms of ops/quantization.h, in which the passes find the integer products.

#include "compiler/ops/quantization.h"

#include <limits>

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"

namespace limber::torch_import {
namespace {

constexpr DType kFloat32 = DType::kFloat32;
constexpr DType kFloat64 = DType::kFloat64;

// Which elements share a scale and a zero point. A token is a row along the last axis, and a group
// is a part of one.
enum class Sharing : uint8_t { kTensor, kChannel, kToken, kGroup };

// The argument of that name, or of its plural, in its own type. It may be absent.
Value Parameter(Builder& op, AtenNode& node, const std::string& singular) {
  const std::string name = node.Has(singular) ? singular : singular + "s";
  if (!node.Has(name)) return {};
  const Operand& operand = node.Get(name);
  return operand.number ? AsTensor(op, operand, operand.number->dtype()) : node.Tensor(name);
}

// A view of `parameter` that broadcasts to `shape`.
Value Spread(Builder& op, AtenNode& node, Sharing sharing, Value parameter, const Shape& shape) {
  if (!parameter) return parameter;
  auto reshaped = [&](const Shape& sizes) {
    op.Require(Eq(parameter.count(), Product(sizes)), "expected scales and zero points of shape ",
               sizes, ", got ", parameter.shape());
    return Reshape(op, parameter, sizes);
  };
  switch (sharing) {
    case Sharing::kTensor: return reshaped({});
    case Sharing::kChannel:
      return SpreadParameter(op, parameter, shape, NormalizeAxis(node.Int("axis"), shape.rank()),
                             0);
    case Sharing::kToken: return reshaped(shape.With(-1, 1));
    case Sharing::kGroup: break;
  }
  const int64_t size = node.Int("group_size");
  Expect(size > 0, "expected groups of a positive size, got ", size);
  const Value groups = reshaped(shape.With(-1, CeilDivide(shape[-1], size)));
  return groups.dim(-1) == 1 ? groups : SpreadParameter(op, groups, shape, -1, size);
}

// PyTorch keeps zero points in a wide type, and the routines take them in that of the levels.
// Constants stay constants, so that the passes can see when all are equal.
Value ZeroPoints(Builder& op, AtenNode& node, DType dtype) {
  const Value wide = Parameter(op, node, "zero_point");
  if (!wide) return wide;
  auto fits = [&](Expr zero) {
    return Eq(Cast(kFloat64, Cast(dtype, zero)), Cast(kFloat64, zero));
  };
  if (!wide.is_constant()) {
    auto narrowed = [&](Expr zero) {
      return If(fits(zero), Cast(dtype, zero),
                op.Fault(dtype, "expected zero points that the quantised type holds"));
    };
    return Map(op, wide, narrowed, dtype);
  }
  std::vector<Scalar> zeros;
  for (size_t offset = 0; offset < wide.bytes().size(); offset += ByteSize(wide.dtype())) {
    const Scalar zero = Scalar::Read(wide.dtype(), &wide.bytes()[offset]);
    zeros.push_back(Scalar::FromReal(dtype, zero.real()));
    Expect(zeros.back().real() == zero.real(), "a zero point of ", zero.real(), " for ", dtype,
           " is not supported");
  }
  return Value::Constant(dtype, wide.shape(), zeros);
}

Quantization QuantizationOf(Builder& op, AtenNode& node, Sharing sharing, DType dtype) {
  Expect(IsInteger(dtype), "quantising to ", dtype, " is not supported");
  const Shape shape = node.self().shape();
  const Value scale = Parameter(op, node, "scale");
  Expect(scale && IsFloat(scale.dtype()), "expected floating-point scales");
  const Value spread_scale = Spread(op, node, sharing, scale, shape);
  return {spread_scale, Spread(op, node, sharing, ZeroPoints(op, node, dtype), shape)};
}

// PyTorch multiplies by the reciprocal, which decides ties otherwise than a division does.
Value Reciprocal(Builder& op, Value scale) {
  return Map(op, scale, [](Expr x) { return 1 / x; });
}

// round(x * factor) + zero_point, held within the node's bounds.
Value Levels(Builder& op, AtenNode& node, Value x, Value factor, Value zero_point) {
  Expect(static_cast<bool>(zero_point), "expected a zero point");
  const DType dtype = zero_point.dtype();
  const Expr least = Cast(dtype, node.Number("quant_min"));
  const Expr greatest = Cast(dtype, node.Number("quant_max"));
  return Map(op, Requantize(op, x, factor, zero_point), [&](Expr level) {
    if (least.constant() != Lowest(dtype)) level = Max(level, least);
    return greatest.constant() == Highest(dtype) ? level : Min(level, greatest);
  });
}

Adapter Quantizing(Sharing sharing) {
  return [=](Builder& op, AtenNode& node) {
    const Value x = node.self();
    const auto [scale, zero_point] = QuantizationOf(op, node, sharing, node.dtype());
    const Value factor = Reciprocal(op, scale);
    if (sharing == Sharing::kChannel) return Levels(op, node, x, factor, zero_point);
    if (sharing == Sharing::kTensor) {
      return Levels(op, node, x, Convert(op, factor, kFloat32), zero_point);
    }
    // The others add the zero point before they round.
    Expect(static_cast<bool>(zero_point), "expected a zero point");
    const DType dtype = ComputeType(factor.dtype());
    const Value shifted = MapAll(op, dtype, {x, factor, zero_point}, [&](const Elements& e) {
      return Cast(dtype, e[0]) * e[1] + Cast(dtype, e[2]);
    });
    return Levels(op, node, shifted, Full(op, dtype, {}, 1), Full(op, node.dtype(), {}, 0));
  };
}

Adapter Dequantizing(Sharing sharing) {
  return [=](Builder& op, AtenNode& node) {
    node.Ignore({"quant_min", "quant_max", "output_dtype"});
    const Value x = node.self();
    return Dequantize(op, x, QuantizationOf(op, node, sharing, x.dtype()), node.dtype());
  };
}

DType NarrowestHolding(int64_t least, int64_t greatest) {
  for (DType dtype : {DType::kUInt8, DType::kInt8, DType::kUInt16, DType::kInt16}) {
    if (Lowest(dtype).integer() <= least && greatest <= Highest(dtype).integer()) return dtype;
  }
  Expect(least >= INT32_MIN && greatest <= INT32_MAX, "levels beyond int32 are not supported");
  return DType::kInt32;
}

// Gives no mask, which serves gradients.
Adapter FakeQuantizing(Sharing sharing) {
  return [=](Builder& op, AtenNode& node) {
    const Value x = node.self();
    const DType dtype = NarrowestHolding(node.Int("quant_min"), node.Int("quant_max"));
    Quantization quantization = QuantizationOf(op, node, sharing, dtype);
    quantization.scale = Convert(op, quantization.scale, kFloat32);
    auto rounded = [&] {
      const Value factor = Convert(op, Reciprocal(op, quantization.scale), ComputeType(x.dtype()));
      const Value levels = Levels(op, node, x, factor, quantization.zero_point);
      return Values{Dequantize(op, levels, quantization, x.dtype())};
    };
    return op.If(node.Size(op, "fake_quant_enabled", 1) >= 1, rounded, [&] { return Values{x}; });
  };
}

// The least and the greatest of 0 and the elements of each row, or of the whole tensor.
Values Extremes(Builder& op, Value x, Sharing sharing) {
  ExpectFloat(x);
  Values extremes;
  for (const Op extreme : {Op::kMinimum, Op::kMaximum}) {
    // Row by row first, which threads can share.
    Value found = ReduceAxes(op, WithAnAxis(op, x), {-1}, extreme);
    if (sharing == Sharing::kTensor) {
      found = Reshape(op, ReduceAxes(op, found, AxisRange(0, found.rank()), extreme), {1});
    }
    extremes.push_back(Map(op, found, [&](Expr e) { return Apply(extreme, {e, 0}); }));
  }
  return extremes;
}

struct Fit {
  Expr scale;
  Expr zero_point;
};

Values Fitted(Builder& op, AtenNode& node, Sharing sharing,
              absl::FunctionRef<Fit(Expr low, Expr high)> fit) {
  const Values extremes = Extremes(op, node.self(), sharing);
  auto part = [&](Expr Fit::* member, DType dtype) {
    return MapAll(op, dtype, extremes, [&](const Elements& e) { return fit(e[0], e[1]).*member; });
  };
  return {part(&Fit::scale, node.dtype(0)), part(&Fit::zero_point, node.dtype(1))};
}

Outputs AdaptChooseAffine(Builder& op, AtenNode& node) {
  const double least = node.Float("quant_min");
  const double greatest = node.Float("quant_max");
  return Fitted(op, node, Sharing::kTensor, [&](Expr low, Expr high) {
    const Expr scale = Max((high - low) / (greatest - least), node.Float("eps"));
    return Fit{scale, Clamp(least - Round(low / scale), least, greatest)};
  });
}

Outputs AdaptChooseSymmetric(Builder& op, AtenNode& node) {
  const int64_t least = node.Int("quant_min");
  const int64_t greatest = node.Int("quant_max");
  const int middle = NarrowestHolding(least, greatest) == DType::kUInt8 ? 128 : 0;
  const double half = static_cast<double>(greatest - least) / 2;
  return Fitted(op, node, Sharing::kTensor, [&](Expr low, Expr high) {
    return Fit{Max(Max(-low, high) / half, node.Float("eps")), middle};
  });
}

Outputs AdaptChooseSymmetricPerToken(Builder& op, AtenNode& node) {
  return Fitted(op, node, Sharing::kToken,
                [](Expr low, Expr high) { return Fit{Max(Max(-low, high), 1e-5) / INT8_MAX, 0}; });
}

// The zero point comes from whichever end gives it the smaller error.
Outputs AdaptChooseAffinePerToken(Builder& op, AtenNode& node) {
  return Fitted(op, node, Sharing::kToken, [](Expr low, Expr high) {
    const Expr scale = Max((high - low) / UINT8_MAX, std::numeric_limits<float>::epsilon());
    const Expr prefers_low = (INT8_MIN + low / scale) + (INT8_MAX + high / scale) > 0;
    const Expr zero = Select(prefers_low, INT8_MIN - low / scale, INT8_MAX - high / scale);
    return Fit{scale, Round(Clamp(zero, INT8_MIN, INT8_MAX))};
  });
}

Outputs AdaptIntegerProduct(Builder& op, AtenNode& node) {
  return CenteredMatMul(op, node.self(), {}, node.Tensor("mat2"), {});
}

// The weights are [columns, depth], with a scale for each column.
Outputs AdaptProductWithByteWeights(Builder& op, AtenNode& node) {
  const Value weights = Transpose(op, node.Tensor("mat2"), {1, 0});
  return MatMul(op, Convert(op, node.self(), kFloat32),
                Dequantize(op, weights, {node.Tensor("scales")}, kFloat32), node.dtype());
}

const AtenFamily kFamily(
    "Quantisation",
    {
        {"fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask",
         FakeQuantizing(Sharing::kChannel)},
        {"fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine_cachemask "
         "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
         FakeQuantizing(Sharing::kTensor)},
        {"_int_mm", AdaptIntegerProduct},
        {"quantized_decomposed.choose_qparams", AdaptChooseAffine},
        {"quantized_decomposed.choose_qparams_per_token", AdaptChooseSymmetricPerToken},
        {"quantized_decomposed.choose_qparams_per_token_asymmetric", AdaptChooseAffinePerToken},
        {"quantized_decomposed.choose_qparams_symmetric", AdaptChooseSymmetric},
        {"quantized_decomposed.convert_element_type",
         [](Builder& op, AtenNode& node) { return Convert(op, node.self(), node.dtype()); }},
        {"quantized_decomposed.dequantize_per_channel", Dequantizing(Sharing::kChannel)},
        {"quantized_decomposed.dequantize_per_channel_group", Dequantizing(Sharing::kGroup)},
        {"quantized_decomposed.dequantize_per_tensor", Dequantizing(Sharing::kTensor)},
        {"quantized_decomposed.dequantize_per_token", Dequantizing(Sharing::kToken)},
        {"quantized_decomposed.quantize_per_channel", Quantizing(Sharing::kChannel)},
        {"quantized_decomposed.quantize_per_channel_group", Quantizing(Sharing::kGroup)},
        {"quantized_decomposed.quantize_per_tensor", Quantizing(Sharing::kTensor)},
        {"quantized_decomposed.quantize_per_token", Quantizing(Sharing::kToken)},
        {"_weight_int8pack_mm", AdaptProductWithByteWeights},
    });

}  // namespace
}  // namespace limber::torch_import
