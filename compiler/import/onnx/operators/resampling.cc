#include <vector>

#include "compiler/import/onnx/node.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/resize.h"
#include "compiler/ops/sampling.h"

namespace limber::onnx_import {
namespace {

using Coordinates = ResizeOptions::Coordinates;

// Exporters also leave an input out by passing an empty tensor.
Value UnlessEmpty(Value input) { return input && input.count() != 0 ? input : Value(); }

std::vector<ResizeAxis> ScaleAxes(Builder& op, Value x, const Axes& axes, Value scales) {
  RequireShape(op, "scales", scales, {axes.rank()});
  std::vector<ResizeAxis> resized;
  for (int i = 0; i < axes.rank(); ++i) resized.push_back(ResizeBy(op, x, axes[i], scales[{i}]));
  return resized;
}

std::vector<ResizeAxis> SizeAxes(Builder& op, Value x, const Axes& axes, Value sizes) {
  RequireShape(op, "sizes", sizes, {axes.rank()});
  std::vector<ResizeAxis> resized;
  for (int i = 0; i < axes.rank(); ++i) {
    resized.push_back(ResizeTo(op, x, axes[i], op.SizeOf(sizes[{i}])));
  }
  return resized;
}

Value UpsampleScales(OnnxNode& node) {
  if (node.opset() >= 9) return node.input(1);
  const std::vector<float> scales = node.opset() >= 7
                                        ? node.Get<std::vector<float>>("scales")
                                        : std::vector{1.0F, 1.0F, node.Get<float>("height_scale"),
                                                      node.Get<float>("width_scale")};
  std::vector<Scalar> elements;
  elements.reserve(scales.size());
  for (float scale : scales) elements.push_back(Scalar::FromReal(DType::kFloat32, scale));
  return Value::Constant(DType::kFloat32, {elements.size()}, elements);
}

Outputs AdaptUpsample(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const bool nearest = node.Choice("mode", {"nearest", "linear", "bilinear"}) == 0;
  std::vector<ResizeAxis> resized = ScaleAxes(op, x, AxisRange(0, x.rank()), UpsampleScales(node));
  IgnoreScalesThatKeepTheShape(x, resized);
  return Resize(op, x, resized,
                {.interpolation = nearest ? Interpolation::kNearest : Interpolation::kLinear,
                 .coordinates = Coordinates::kAsymmetric,
                 .rounding = ResizeOptions::Rounding::kDownUnlessShrinking,
                 .nearest_type = DType::kFloat32});
}

ResizeOptions ResizeAttributes(OnnxNode& node) {
  return {
      .interpolation = node.Choice<Interpolation>("mode", {"nearest", "linear", "cubic"}),
      .coordinates = node.Choice<Coordinates>(
          "coordinate_transformation_mode",
          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      .rounding = node.Choice<ResizeOptions::Rounding>(
          "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      .cubic_slope = node.Float("cubic_coeff_a", -0.75),
      .antialias = node.Flag("antialias"),
      .exclude_outside = node.Flag("exclude_outside"),
      .outside_crop = node.Float("extrapolation_value", 0),
      .nearest_type = DType::kFloat32,  // as in ONNX Runtime
  };
}

Outputs AdaptResize(Builder& op, OnnxNode& node) {
  if (node.opset() < 11) return AdaptUpsample(op, node);
  const Value x = node.input(0);
  const ResizeOptions options = ResizeAttributes(node);
  const Axes axes = NormalizeAxes(node.Ints("axes", AxisRange(0, x.rank())), x.rank());
  const int policy =
      node.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const Value scales = UnlessEmpty(node.optional_input(2));
  const Value sizes = UnlessEmpty(node.optional_input(3));
  Expect(scales || sizes, "expected scales or sizes, got neither");
  if (scales && sizes) op.Require(Eq(scales.count(), 0), "expected scales or sizes, got both");

  std::vector<ResizeAxis> resized =
      sizes ? SizeAxes(op, x, axes, sizes) : ScaleAxes(op, x, axes, scales);
  if (sizes && policy != 0) {
    KeepAspectRatio(op, x, policy == 1 ? Op::kMinimum : Op::kMaximum, resized);
  }
  if (options.coordinates == Coordinates::kCrop) {
    const Value roi = node.input(1);
    RequireShape(op, "a roi", roi, {2 * axes.rank()});
    for (int i = 0; i < axes.rank(); ++i) {
      resized[i].crop_start = Cast(DType::kFloat64, roi[{i}]);
      resized[i].crop_end = Cast(DType::kFloat64, roi[{axes.rank() + i}]);
    }
  } else if (!sizes && options.interpolation != Interpolation::kCubic) {
    IgnoreScalesThatKeepTheShape(x, resized);
  }
  return Resize(op, x, resized, options);
}

Outputs AdaptGridSample(Builder& op, OnnxNode& node) {
  using enum Interpolation;
  constexpr Interpolation kModes[] = {kLinear, kNearest, kCubic, kLinear, kCubic};
  const int mode = node.Choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  return GridSample(op, node.input(0), node.input(1), kModes[mode],
                    node.Choice<GridPadding>("padding_mode", {"zeros", "border", "reflection"}),
                    node.Flag("align_corners"));
}

Outputs AdaptAffineGrid(Builder& op, OnnxNode& node) {
  return AffineGrid(op, node.input(0), op.SizesOf(node.input(1)), node.Flag("align_corners"));
}

constexpr OnnxOperator kOperators[] = {
    {"AffineGrid", 2, AdaptAffineGrid},
    {"GridSample", 2, AdaptGridSample},
    {"Resize", 4, AdaptResize},
    {"Upsample", 2, AdaptUpsample},
};

const OnnxFamily kFamily("Resampling", kOperators);

}  // namespace
}  // namespace limber::onnx_import
