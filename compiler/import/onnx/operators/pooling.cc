#include "compiler/ops/pooling.h"

#include <algorithm>

#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/operators/window_attributes.h"
#include "compiler/ops/reduce.h"

namespace limber::onnx_import {
namespace {

Window PoolingWindow(Builder& op, OnnxNode& node) {
  WindowOptions options = WindowAttributes(node);
  options.ceil_mode = node.Flag("ceil_mode");
  return Window::Over(op, SpatialShape(node.input(0)), SizesAttribute(node, "kernel_shape"),
                      options);
}

double NormOrder(OnnxNode& node) {
  return node.opset() < 2 ? node.Float("p", 2) : static_cast<double>(node.Int("p", 2));
}

Outputs AdaptMaxPool(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const Window window = PoolingWindow(op, node);
  const bool column_major = node.Flag("storage_order");
  const Value maxima = MaxPool(op, x, window);
  if (!node.has_output(1)) return maxima;

  const Value positions = MaxPoolPositions(op, x, maxima, window);
  Axes reversed = AxisRange(0, window.axes().rank());
  std::ranges::reverse(reversed);
  const Shape image = window.image();
  const Value indices = op.Generate(DType::kInt64, maxima.shape(), [&](const Index& at) {
    const Expr within =
        column_major ? Flatten(Unflatten(positions[at], image).Pick(reversed), image.Pick(reversed))
                     : positions[at];
    return Flatten(at.Before(2), x.shape().Before(2)) * Product(image) + within;
  });
  return {maxima, indices};
}

Outputs AdaptAveragePool(Builder& op, OnnxNode& node) {
  return AveragePool(op, node.input(0), PoolingWindow(op, node), node.Flag("count_include_pad"));
}

Outputs AdaptLpPool(Builder& op, OnnxNode& node) {
  return LpPool(op, node.input(0), PoolingWindow(op, node), NormOrder(node));
}

template <Statistic kStatistic>
Outputs AdaptGlobalPool(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const Axes axes = AxisRange(2, 2 + SpatialShape(x).rank());
  return Summarize(op, x, kStatistic, Shape(axes.begin(), axes.end()), /*keep_axes=*/true);
}

Outputs AdaptGlobalLpPool(Builder& op, OnnxNode& node) {
  const Shape image = SpatialShape(node.input(0));
  return LpPool(op, node.input(0), Window::Over(op, image, image, {}), NormOrder(node));
}

Outputs AdaptMaxUnpool(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const Window window = Window::Covering(op, SpatialShape(x), SizesAttribute(node, "kernel_shape"),
                                         WindowAttributes(node));
  // The indices are positions in the result, as MaxPool gives them and as ONNX Runtime reads them.
  const Shape shape =
      node.optional_input(2) ? op.SizesOf(node.input(2)) : x.shape().Before(2).Then(window.image());
  Expect(shape.rank() == x.rank(), "expected ", x.rank(), " output sizes, got ", shape);
  return Unpool(op, x, node.input(1), shape);
}

Outputs AdaptLrn(Builder& op, OnnxNode& node) {
  return LocalResponseNorm(op, node.input(0), node.Get<int64_t>("size"), node.Float("alpha", 1e-4F),
                           node.Float("beta", 0.75), node.Float("bias", 1));
}

constexpr OnnxOperator kOperators[] = {
    {"AveragePool", 1, AdaptAveragePool},
    {"GlobalAveragePool", 1, AdaptGlobalPool<Statistic::kMean>},
    {"GlobalLpPool", 1, AdaptGlobalLpPool},
    {"GlobalMaxPool", 1, AdaptGlobalPool<Statistic::kMaximum>},
    {"LpPool", 1, AdaptLpPool},
    {"LRN", 1, AdaptLrn},
    {"MaxPool", 1, AdaptMaxPool},
    {"MaxUnpool", 3, AdaptMaxUnpool},
};

const OnnxFamily kFamily("Pooling", kOperators);

}  // namespace
}  // namespace limber::onnx_import
