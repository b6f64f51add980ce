#include "compiler/ops/convolution.h"

#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/operators/window_attributes.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/quantization.h"

namespace limber::onnx_import {
namespace {

ConvolutionOptions Attributes(OnnxNode& node) {
  return {WindowAttributes(node), node.Int("group", 1)};
}

// Input `i`, with the sizes of kernel_shape if the node has that attribute.
Value Weights(Builder& op, OnnxNode& node, int i) {
  const Value weights = node.input(i);
  const Shape kernel = SizesAttribute(node, "kernel_shape");
  if (kernel.empty()) return weights;
  const Shape shape = weights.shape().Before(2).Then(kernel);
  RequireShape(op, "weights", weights, shape);
  return op.Generate(weights.dtype(), shape, [&](const Index& at) { return weights[at]; });
}

Outputs AdaptConv(Builder& op, OnnxNode& node) {
  return Convolution(op, node.input(0), Weights(op, node, 1), node.optional_input(2),
                     Attributes(node));
}

Outputs AdaptConvTranspose(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  Shape size = SizesAttribute(node, "output_shape");
  // Some exporters list batch and channels too.
  if (size.rank() == x.rank()) size = size.From(2);
  return TransposedConvolution(op, x, Weights(op, node, 1), node.optional_input(2),
                               Attributes(node), node.Ints("output_padding", {}), size);
}

Outputs AdaptConvInteger(Builder& op, OnnxNode& node) {
  return IntegerConvolution(op, node.input(0), node.optional_input(2), Weights(op, node, 1),
                            node.optional_input(3), Value(), Attributes(node));
}

Outputs AdaptQLinearConv(Builder& op, OnnxNode& node) {
  const Value sums = IntegerConvolution(op, node.input(0), node.input(2), Weights(op, node, 3),
                                        node.input(5), node.optional_input(8), Attributes(node));
  const Expr x_scale = SoleElement(op, node.input(1), "x_scale");
  const Expr y_scale = SoleElement(op, node.input(6), "y_scale");
  const Expr y_zero = SoleElement(op, node.input(7), "y_zero_point");
  const Value w_scale = Reshape(op, node.input(4), {node.input(4).count()});
  RequireBroadcastsTo(op, w_scale, {sums.dim(1)});
  const Value scale = Map(op, w_scale, [&](Expr w) { return x_scale * w / y_scale; });
  const Value zero_point = Full(op, y_zero.dtype(), {}, y_zero);
  return Requantize(op, sums, Unsqueeze(op, scale, AxisRange(1, sums.rank() - 1)), zero_point);
}

Outputs AdaptDeformConv(Builder& op, OnnxNode& node) {
  return DeformableConvolution(op, node.input(0), Weights(op, node, 1), node.optional_input(3),
                               node.input(2), node.optional_input(4), Attributes(node),
                               node.Int("offset_group", 1));
}

Outputs AdaptCol2Im(Builder& op, OnnxNode& node) {
  const Shape image = op.SizesOf(node.input(1));
  return ColumnsToImage(op, node.input(0), image, op.SizesOf(node.input(2)),
                        WindowAttributes(node));
}

constexpr OnnxOperator kOperators[] = {
    {"Col2Im", 3, AdaptCol2Im},           {"Conv", 3, AdaptConv},
    {"ConvInteger", 4, AdaptConvInteger}, {"ConvTranspose", 3, AdaptConvTranspose},
    {"DeformConv", 5, AdaptDeformConv},   {"QLinearConv", 9, AdaptQLinearConv},
};

const OnnxFamily kFamily("Convolution", kOperators);

}  // namespace
}  // namespace limber::onnx_import
