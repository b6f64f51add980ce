#include "compiler/ops/quantization.h"

#include "compiler/import/onnx/node.h"
#include "compiler/ops/block_quantization.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber::onnx_import {
namespace {

// Here a type attribute of 0 is one that is left out.
std::optional<DType> OptionalType(OnnxNode& node, std::string_view name) {
  return node.Int(name, 0) == 0 ? std::nullopt : node.FindType(name);
}

Quantization QuantizationOf(Builder& op, OnnxNode& node) {
  const Shape& shape = node.input(0).shape();
  const int64_t axis = node.Int("axis", 1);
  const int64_t block_size = node.Int("block_size", 0);
  auto spread = [&](std::string_view name, Value parameter) {
    return block_size == 0 ? SpreadParameter(op, parameter, shape, axis, block_size)
                           : SpreadOverBlocks(op, name, parameter, shape, axis, block_size);
  };
  return {spread("scales", node.input(1)), spread("zero points", node.optional_input(2))};
}

Outputs AdaptQuantizeLinear(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const Value zero_point = node.optional_input(2);
  const DType dtype =
      OptionalType(node, "output_dtype").value_or(zero_point ? zero_point.dtype() : DType::kUInt8);
  if (zero_point) {
    Expect(zero_point.dtype() == dtype, "expected a zero point of type ", dtype, ", got ",
           zero_point.type());
  }
  // Neither an integer scale nor a power of two can hold the quotient.
  const DType scale = node.input(1).dtype();
  const DType natural = IsFloat(scale) && scale != DType::kFloat8E8M0 ? scale : DType::kFloat32;
  return Quantize(op, x, QuantizationOf(op, node), dtype,
                  OptionalType(node, "precision").value_or(natural), node.Flag("saturate", true));
}

Outputs AdaptDequantizeLinear(Builder& op, OnnxNode& node) {
  return Dequantize(op, node.input(0), QuantizationOf(op, node),
                    OptionalType(node, "output_dtype").value_or(node.input(1).dtype()));
}

Outputs AdaptDynamicQuantizeLinear(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const Quantization fitted = FitQuantization(op, x);
  return {Quantize(op, x, fitted, DType::kUInt8, x.dtype()), fitted.scale, fitted.zero_point};
}

// A scale or zero point of a matmul's operand, which may vary along one of its last two axes.
Value Varying(Builder& op, Value parameter, int axis, bool of_matrices) {
  if (!parameter) return parameter;
  if (parameter.count() == 1 || !of_matrices) {
    return Full(op, parameter.dtype(), {}, SoleElement(op, parameter, "a scale or zero point"));
  }
  const int other_axis = axis == -1 ? -2 : -1;
  if (parameter.rank() == 1) return Unsqueeze(op, parameter, {other_axis});
  op.Require(Eq(parameter.dim(other_axis), 1), "expected a scale or zero point for each ",
             axis == -1 ? "column" : "row", ", got shape ", parameter.shape());
  return parameter;
}

Outputs AdaptMatMulInteger(Builder& op, OnnxNode& node) {
  const Value a = node.input(0);
  const Value b = node.input(1);
  Expect(IsInteger(a.dtype()) && IsInteger(b.dtype()), "expected integers, got ", a.type(), " and ",
         b.type());
  const Value a_zero = Varying(op, node.optional_input(2), -2, a.rank() > 1);
  const Value b_zero = Varying(op, node.optional_input(3), -1, b.rank() > 1);
  return CenteredMatMul(op, a, a_zero, b, b_zero);
}

Outputs AdaptQLinearMatMul(Builder& op, OnnxNode& node) {
  const Value a = node.input(0);
  const Value b = node.input(3);
  auto quantization = [&](int first, int axis) -> Quantization {
    const bool of_matrices = a.rank() > 1 && b.rank() > 1;
    return {Varying(op, node.input(first), axis, of_matrices),
            Varying(op, node.input(first + 1), axis, of_matrices)};
  };
  const Quantization of_a = quantization(1, -2);
  const Quantization of_b = quantization(4, -1);
  return QuantizedMatMul(op, a, of_a, b, of_b, quantization(6, -2));
}

constexpr OnnxOperator kOperators[] = {
    {"DequantizeLinear", 3, AdaptDequantizeLinear},
    {"DynamicQuantizeLinear", 1, AdaptDynamicQuantizeLinear},
    {"MatMulInteger", 4, AdaptMatMulInteger},
    {"QLinearMatMul", 8, AdaptQLinearMatMul},
    {"QuantizeLinear", 3, AdaptQuantizeLinear},
};

const OnnxFamily kFamily("Quantisation", kOperators);

constexpr OnnxOperator kMicrosoftOperators[] = {
    {"DequantizeLinear", 3, AdaptDequantizeLinear},
    {"QuantizeLinear", 3, AdaptQuantizeLinear},
};

const OnnxFamily kMicrosoftFamily("Quantisation", kMicrosoftOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
