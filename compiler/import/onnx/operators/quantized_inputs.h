#pragma once

#include "compiler/import/onnx/node.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/quantization.h"

namespace limber::onnx_import {

// Which inputs of a node hold a tensor's scale and its optional zero point.
struct QuantizationInputs {
  size_t scale;
  size_t zero_point = scale + 1;
};

// One scale and zero point, or one for each position on the last axis of `shape`.
inline Quantization PerColumn(Builder& op, const OnnxNode& node, QuantizationInputs inputs,
                              const Shape& shape) {
  auto spread = [&](Value parameter) {
    return SpreadParameter(op, parameter, shape, /*axis=*/-1, /*block_size=*/0);
  };
  return {spread(node.input(inputs.scale)), spread(node.optional_input(inputs.zero_point))};
}

inline Quantization PerTensor(Builder& op, const OnnxNode& node, QuantizationInputs inputs) {
  return PerColumn(op, node, inputs, /*shape=*/{});
}

// The real numbers that 8-bit integers stand for, in the type of their scale.
inline Value DequantizeBytes(Builder& op, Value x, const Quantization& quantization) {
  Expect(x.dtype() == DType::kInt8 || x.dtype() == DType::kUInt8, "expected 8-bit integers, got ",
         x.type());
  ExpectFloat(quantization.scale);
  return Dequantize(op, x, quantization, quantization.scale.dtype());
}

}  // namespace limber::onnx_import
