// ONNX Runtime's optimiser joins a product with its neighbours. These adapters take it apart again,
// and Limber's own passes fuse the parts.

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <vector>

#include "compiler/import/onnx/operators/inner_node.h"
#include "compiler/import/onnx/operators/sum_onto.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matmul.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"

namespace limber::onnx_import {
namespace {

struct FusedActivation {
  std::string_view name;
  // Its attributes, in the order of FusedConv's list.
  std::array<std::string_view, 2> parameters;
};

constexpr FusedActivation kActivations[] = {
    {"Celu", {"alpha"}},
    {"Clip", {"min", "max"}},
    {"Elu", {"alpha"}},
    {"HardSigmoid", {"alpha", "beta"}},
    {"HardSwish", {}},
    {"LeakyRelu", {"alpha"}},
    {"ParametricSoftplus", {"alpha", "beta"}},
    {"Relu", {}},
    {"ScaledTanh", {"alpha", "beta"}},
    {"Selu", {"alpha", "gamma"}},
    {"Sigmoid", {}},
    {"Softplus", {}},
    {"Softsign", {}},
    {"Tanh", {}},
    {"ThresholdedRelu", {"alpha"}},
};

// Applies the node's activation, if it has one. `parameter` is given an attribute's name and place.
Value Activated(Builder& op, OnnxNode& node, Value x,
                absl::FunctionRef<std::optional<float>(std::string_view, size_t)> parameter) {
  const std::optional<std::string> name = node.Find<std::string>("activation");
  if (!name) return x;
  const auto* found = std::ranges::find(kActivations, *name, &FusedActivation::name);
  Expect(found != std::end(kActivations), "unknown activation '", *name, "'");
  InnerNode activation(node, {x}, /*opset=*/10);  // the last in which Clip has attributes
  for (size_t i = 0; i < found->parameters.size() && !found->parameters[i].empty(); ++i)
    activation.With(found->parameters[i], parameter(found->parameters[i], i));
  return activation.Apply(op, *name);
}

Outputs AdaptFusedConv(Builder& op, OnnxNode& node) {
  const auto given =
      node.Find<std::vector<float>>("activation_params").value_or(std::vector<float>());
  const Value y = InnerNode(node, node.inputs()).Apply(op, "Conv");
  const Value sum = SumOnto(op, y, {InShape(op, "an addend", node.optional_input(3), y.shape())});
  const Value activated = Activated(op, node, sum, [&](std::string_view name, size_t i) {
    Expect(i < given.size(), "'activation_params' lacks the activation's ", name);
    return given[i];
  });
  return Convert(op, activated, y.dtype());
}

Outputs AdaptFusedGemm(Builder& op, OnnxNode& node) {
  const Value y = InnerNode(node, node.inputs()).Apply(op, "Gemm");
  return Activated(op, node, y, [&](std::string_view name, size_t) {
    return node.Find<float>(absl::StrCat("activation_", name));
  });
}

Outputs AdaptFusedMatMul(Builder& op, OnnxNode& node) {
  auto factor = [&](int input, std::string_view letter) {
    Value x = node.input(input);
    if (node.Flag(absl::StrCat("transBatch", letter))) {
      Expect(x.rank() >= 3, "expected a rank of 3 or more with 'transBatch", letter, "', got ",
             x.type());
      x = MoveAxis(op, x, 0, -2);
    }
    const bool is_transposed = node.Flag(absl::StrCat("trans", letter));
    return is_transposed && x.rank() >= 2 ? MoveAxis(op, x, -1, -2) : x;
  };
  const Value a = factor(0, "A");
  const Value b = factor(1, "B");
  return MatMulAdd(op, a, b, /*addend=*/{}, node.Float("alpha", 1));
}

Outputs AdaptGemmFastGelu(Builder& op, OnnxNode& node) {
  const Value y = MatMul(op, node.input(0), node.input(1));
  return InnerNode(node, {y, node.optional_input(2)}).Apply(op, "FastGelu", kMicrosoftDomain);
}

Value ScaledIntegerProduct(Builder& op, OnnxNode& node, Value a, const Quantization& of_a, Value b,
                           const Quantization& of_b, Value bias) {
  const Value sums =
      InnerNode(node, {a, b, of_a.zero_point, of_b.zero_point}).Apply(op, "MatMulInteger");
  ExpectFloat(of_a.scale);
  ExpectSameType(of_a.scale, of_b.scale);
  // The product of two float16 scales may be too small for that type.
  const DType dtype = of_a.scale.dtype();
  const Value unit = Map(op, of_a.scale, of_b.scale, std::multiplies(), ComputeType(dtype));
  // The optimiser fuses a bias with leading axes of 1 too.
  if (bias) bias = Reshape(op, bias, {bias.count()});
  return Convert(op, SumOnto(op, Dequantize(op, sums, {unit}, dtype), {bias}), dtype);
}

Outputs AdaptMatMulIntegerToFloat(Builder& op, OnnxNode& node) {
  return ScaledIntegerProduct(op, node, node.input(0), {node.input(2), node.optional_input(4)},
                              node.input(1), {node.input(3), node.optional_input(5)},
                              node.optional_input(6));
}

Outputs AdaptDynamicQuantizeMatMul(Builder& op, OnnxNode& node) {
  const Outputs a = InnerNode(node, {node.input(0)}).ApplyAll(op, "DynamicQuantizeLinear");
  return ScaledIntegerProduct(op, node, a[0], {a[1], a[2]}, node.input(1),
                              {node.input(2), node.optional_input(3)}, node.optional_input(4));
}

constexpr OnnxOperator kOperators[] = {
    {"DynamicQuantizeMatMul", 5, AdaptDynamicQuantizeMatMul},
    {"FusedConv", 4, AdaptFusedConv},
    {"FusedGemm", 3, AdaptFusedGemm},
    {"FusedMatMul", 2, AdaptFusedMatMul},
    {"GemmFastGelu", 3, AdaptGemmFastGelu},
    {"MatMulIntegerToFloat", 7, AdaptMatMulIntegerToFloat},
    {"TransposeMatMul", 2, AdaptFusedMatMul},
};

const OnnxFamily kFamily("Fused products", kOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
