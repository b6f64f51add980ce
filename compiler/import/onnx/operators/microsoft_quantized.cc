// Each of these operators dequantises its inputs, applies a float operator and quantises the
// result.

#include <utility>

#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/operators/arguments.h"
#include "compiler/import/onnx/operators/quantized_inputs.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"

namespace limber::onnx_import {
namespace {

// The opset whose operators the quantised ones follow.
constexpr int kFloatOpset = 13;

// A quantised node as the adapter of its float operator sees it: real inputs, the same attributes.
class FloatNode final : public OnnxNode {
 public:
  FloatNode(OnnxNode& quantized, Values inputs, int opset = kFloatOpset)
      : quantized_(quantized), inputs_(std::move(inputs)), opset_(opset) {}

  Value Apply(Builder& op, std::string_view name) {
    return FindOnnxOperator(name)->adapt(op, *this)[0];
  }

  int opset() const override { return opset_; }
  const Values& inputs() const override { return inputs_; }
  int output_count() const override { return 1; }
  bool has_output(int i) const override { return i == 0; }
  bool Decide(Condition condition) override { return quantized_.Decide(condition); }
  OnnxBody TakeBody() override { return quantized_.TakeBody(); }
  std::optional<Attribute> TakeAttribute(std::string_view name) override {
    return quantized_.TakeAttribute(name);
  }

 private:
  OnnxNode& quantized_;
  Values inputs_;
  int opset_;
};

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

Value Unary(Builder& op, OnnxNode& node, std::string_view name) {
  const Value y = FloatNode(node, {RealInput(op, node, 0)}).Apply(op, name);
  return QuantizedOutput(op, node, y, /*scale=*/3, node.input(0));
}

Value Binary(Builder& op, OnnxNode& node, std::string_view name) {
  const Value y = FloatNode(node, {RealInput(op, node, 0), RealInput(op, node, 3)}).Apply(op, name);
  return QuantizedOutput(op, node, y, /*scale=*/6, node.input(0));
}

Value Pool(Builder& op, OnnxNode& node, std::string_view name) {
  if (!node.Flag("channels_last")) return Unary(op, node, name);
  const Value x = RealInput(op, node, 0);
  Expect(x.rank() >= 3, "expected batch, spatial and channel axes, got ", x.type());
  const int last = x.rank() - 1;
  const Value y = FloatNode(node, {MoveAxis(op, x, last, 1)}).Apply(op, name);
  return QuantizedOutput(op, node, MoveAxis(op, y, 1, last), /*scale=*/3, node.input(0));
}

Outputs AdaptAdd(Builder& op, OnnxNode& node) { return Binary(op, node, "Add"); }
Outputs AdaptMul(Builder& op, OnnxNode& node) { return Binary(op, node, "Mul"); }
Outputs AdaptLeakyRelu(Builder& op, OnnxNode& node) { return Unary(op, node, "LeakyRelu"); }
Outputs AdaptSigmoid(Builder& op, OnnxNode& node) { return Unary(op, node, "Sigmoid"); }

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
  const bool flattens = node.Get<int64_t>("opset") < kFloatOpset && node.Find<int64_t>("axis");
  const Value y = FloatNode(node, {x}, flattens ? 1 : kFloatOpset).Apply(op, "Softmax");
  return QuantizedOutput(op, node, y, /*scale=*/3, node.input(0));
}

Outputs AdaptWhere(Builder& op, OnnxNode& node) {
  const Value y = FloatNode(node, {node.input(0), RealInput(op, node, 1), RealInput(op, node, 4)})
                      .Apply(op, "Where");
  return QuantizedOutput(op, node, y, /*scale=*/7, node.input(1));
}

Outputs AdaptConcat(Builder& op, OnnxNode& node) {
  Values parts;
  for (size_t i = 2; i < node.inputs().size(); i += 3) parts.push_back(RealInput(op, node, i));
  const Value y = FloatNode(node, parts).Apply(op, "Concat");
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
    {"QLinearAdd", 8, AdaptAdd},
    {"QLinearAveragePool", 5, AdaptAveragePool},
    {"QLinearConcat", OnnxOperator::kAnyCount, AdaptConcat},
    {"QLinearGlobalAveragePool", 5, AdaptGlobalAveragePool},
    {"QLinearLeakyRelu", 5, AdaptLeakyRelu},
    {"QLinearMul", 8, AdaptMul},
    {"QLinearSigmoid", 5, AdaptSigmoid},
    {"QLinearSoftmax", 5, AdaptSoftmax},
    {"QLinearWhere", 9, AdaptWhere},
};

const OnnxFamily kFamily("Quantisation", kOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
