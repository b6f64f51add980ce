// The experimental operators that ONNX 1.5 removed. Files from older converters still hold them.

#include <vector>

#include "compiler/import/onnx/operators/arguments.h"
#include "compiler/import/onnx/operators/inner_node.h"
#include "compiler/ops/activation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber::onnx_import {
namespace {

Value MapFloats(Builder& op, OnnxNode& node, absl::FunctionRef<Expr(Expr)> function) {
  ExpectFloat(node.input(0));
  return Map(op, node.input(0), function);
}

Outputs AdaptAffine(Builder& op, OnnxNode& node) {
  return MapFloats(
      op, node, [&](Expr x) { return Affine(x, node.Float("alpha", 1), node.Float("beta", 0)); });
}

Outputs AdaptScale(Builder& op, OnnxNode& node) {
  return MapFloats(op, node, [&](Expr x) { return x * node.Float("scale", 1); });
}

Outputs AdaptScaledTanh(Builder& op, OnnxNode& node) {
  return MapFloats(op, node, [&](Expr x) {
    return ScaledTanh(x, node.Get<float>("alpha"), node.Get<float>("beta"));
  });
}

Outputs AdaptParametricSoftplus(Builder& op, OnnxNode& node) {
  return MapFloats(op, node, [&](Expr x) {
    return node.Get<float>("alpha") * Softplus(node.Get<float>("beta") * x);
  });
}

Outputs AdaptImageScaler(Builder& op, OnnxNode& node) {
  const Value x = Images(node);
  ExpectFloat(x);
  const float scale = node.Float("scale", 1);
  const auto biases = node.Find<std::vector<float>>("bias").value_or(std::vector<float>());
  if (biases.empty()) return Map(op, x, [&](Expr pixel) { return pixel * scale; });
  Values parts;
  for (float each : biases) parts.push_back(Full(op, x.dtype(), {1}, each));
  const Value bias = Concat(op, parts, 0);
  RequireShape(op, "a bias for each channel", bias, {x.dim(1)});
  return op.Generate(x.dtype(), x.shape(),
                     [&](const Index& at) { return x[at] * scale + bias[{at[1]}]; });
}

Outputs AdaptCrop(Builder& op, OnnxNode& node) {
  Value x = Images(node);
  const Axes border = node.Ints("border", {});
  const Axes size = node.Ints("scale", {});
  Expect(border.rank() == 4, "expected a 'border' of left, top, right and bottom");
  Expect(size.empty() || size.rank() == 2, "expected a 'scale' of height and width");
  for (int i : {0, 1}) {
    const int axis = 2 + i;
    const int64_t before = border[1 - i];
    const int64_t after = border[3 - i];
    Expect(before >= 0 && after >= 0, "expected no negative 'border'");
    const Dim kept = size.empty() ? x.dim(axis) - before - after : Dim(size[i]);
    op.Require(kept >= 0 && kept + before <= x.dim(axis), "expected a crop within the ",
               x.dim(axis), " pixels of axis ", axis, ", got ", kept, " from ", before);
    x = Narrow(op, x, axis, before, kept);
  }
  return x;
}

constexpr OnnxOperator kOperators[] = {
    {"Affine", 1, AdaptAffine},
    {"Crop", 1, AdaptCrop},
    {"DynamicSlice", 4, AdaptAs<"Slice">},
    {"ImageScaler", 1, AdaptImageScaler},
    {"ParametricSoftplus", 1, AdaptParametricSoftplus},
    {"Scale", 1, AdaptScale},
    {"ScaledTanh", 1, AdaptScaledTanh},
};

const OnnxFamily kFamily("Retired from ONNX", kOperators);

}  // namespace
}  // namespace limber::onnx_import
