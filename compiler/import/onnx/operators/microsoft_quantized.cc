// Each of these is a standard operator on quantised tensors. Most dequantise their inputs, and
// quantise the result.

#include "compiler/import/onnx/operators/arguments.h"
#include "compiler/import/onnx/operators/channels_last.h"
#include "compiler/import/onnx/operators/inner_node.h"
#include "compiler/import/onnx/operators/quantized_inputs.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"

namespace limber::onnx_import {
namespace {

// An input that its scale and zero point follow.
Value RealInput(Builder& op, const OnnxNode& node, size_t input) {
  return DequantizeBytes(op, node.input(input), PerTensor(op, node, {.scale = input + 1}));
}

// In the type of the zero point, which follows the scale, or else in that of `like`.
Value QuantizedOutput(Builder& op, const OnnxNode& node, Value real, size_t scale, Value like) {
  const Quantization quantization = PerTensor(op, node, {.scale = scale});
  const Value typed = quantization.zero_point ? quantization.zero_point : like;
  return Quantize(op, real, quantization, typed.dtype(), real.dtype());
}

template <OperatorName kName>
Outputs AdaptUnary(Builder& op, OnnxNode& node) {
  const Value y = InnerNode(node, {RealInput(op, node, 0)}).Apply(op, kName);
  return QuantizedOutput(op, node, y, /*scale=*/3, node.input(0));
}

template <OperatorName kName>
Outputs AdaptBinary(Builder& op, OnnxNode& node) {
  const Value y =
      InnerNode(node, {RealInput(op, node, 0), RealInput(op, node, 3)}).Apply(op, kName);
  return QuantizedOutput(op, node, y, /*scale=*/6, node.input(0));
}

// Applies an operator for images to `inputs`, of which the first may have its channels last.
Value OnImages(Builder& op, OnnxNode& node, std::string_view name, Values inputs) {
  if (!node.Flag("channels_last")) return InnerNode(node, inputs).Apply(op, name);
  inputs[0] = FromChannelsLast(op, inputs[0]);
  return ToChannelsLast(op, InnerNode(node, inputs).Apply(op, name));
}

Value Pool(Builder& op, OnnxNode& node, std::string_view name) {
  const Value y = OnImages(op, node, name, {RealInput(op, node, 0)});
  return QuantizedOutput(op, node, y, /*scale=*/3, node.input(0));
}

Outputs AdaptConv(Builder& op, OnnxNode& node) {
  Values inputs = {node.input(0)};
  inputs.insert(inputs.end(), node.inputs().begin() + 1, node.inputs().end());
  return OnImages(op, node, "QLinearConv", inputs);
}

Outputs AdaptAveragePool(Builder& op, OnnxNode& node) {
  // There ONNX Runtime's kernel disagrees with the AveragePool that the node was made from.
  Expect(!node.Flag("ceil_mode") || !node.Flag("count_include_pad"),
         "'ceil_mode' together with 'count_include_pad' is not supported");
  return Pool(op, node, "AveragePool");
}

Outputs AdaptGlobalAveragePool(Builder& op, OnnxNode& node) {
  return Pool(op, node, "GlobalAveragePool");
}

Outputs AdaptSoftmax(Builder& op, OnnxNode& node) {
  const Value x = RealInput(op, node, 0);
  // The default axis is the last at every opset, and there all opsets agree.
  const bool flattens =
      node.Get<int64_t>("opset") < InnerNode::kUsualOpset && node.Find<int64_t>("axis");
  const Value y = InnerNode(node, {x}, flattens ? 1 : InnerNode::kUsualOpset).Apply(op, "Softmax");
  return QuantizedOutput(op, node, y, /*scale=*/3, node.input(0));
}

Outputs AdaptWhere(Builder& op, OnnxNode& node) {
  const Value y = InnerNode(node, {node.input(0), RealInput(op, node, 1), RealInput(op, node, 4)})
                      .Apply(op, "Where");
  return QuantizedOutput(op, node, y, /*scale=*/7, node.input(1));
}

Outputs AdaptConcat(Builder& op, OnnxNode& node) {
  Values parts;
  for (size_t i = 2; i < node.inputs().size(); i += 3) parts.push_back(RealInput(op, node, i));
  const Value y = InnerNode(node, parts).Apply(op, "Concat");
  return QuantizedOutput(op, node, y, /*scale=*/0, node.input(2));
}

Outputs AdaptGemm(Builder& op, OnnxNode& node) {
  const Value a = GemmFactor(op, node, 0, "transA");
  const Value b = GemmFactor(op, node, 3, "transB");
  const Quantization of_a = PerTensor(op, node, {.scale = 1});
  const Quantization of_b = PerColumn(op, node, {.scale = 4}, b.shape());
  const Value left = DequantizeBytes(op, a, of_a);
  const Value right = DequantizeBytes(op, b, of_b);
  // The bias is in the units of the integer product, so alpha scales both.
  Value bias = node.optional_input(6);
  if (bias) {
    Expect(bias.dtype() == DType::kInt32, "expected an int32 bias, got ", bias.type());
    const Value unit = Map(op, of_a.scale, of_b.scale, [](Expr x, Expr y) { return x * y; });
    bias = Dequantize(op, Expand(op, bias, unit.shape()), {unit}, left.dtype());
  }
  const float alpha = node.Float("alpha", 1);
  const Value y = MatMulAdd(op, left, right, bias, alpha, /*beta=*/alpha);
  if (!node.optional_input(7) && !node.optional_input(8)) return y;
  return QuantizedOutput(op, node, y, /*scale=*/7, node.input(8));
}

constexpr OnnxOperator kOperators[] = {
    {"QGemm", 9, AdaptGemm},
    {"QLinearAdd", 8, AdaptBinary<"Add">},
    {"QLinearAveragePool", 5, AdaptAveragePool},
    {"QLinearConcat", OnnxOperator::kAnyCount, AdaptConcat},
    {"QLinearConv", 9, AdaptConv},
    {"QLinearGlobalAveragePool", 5, AdaptGlobalAveragePool},
    {"QLinearLeakyRelu", 5, AdaptUnary<"LeakyRelu">},
    {"QLinearMul", 8, AdaptBinary<"Mul">},
    {"QLinearSigmoid", 5, AdaptUnary<"Sigmoid">},
    {"QLinearSoftmax", 5, AdaptSoftmax},
    {"QLinearWhere", 9, AdaptWhere},
};

const OnnxFamily kFamily("Quantisation", kOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
