#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/operators/window_attributes.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/regions.h"
#include "compiler/ops/suppression.h"

namespace limber::onnx_import {
namespace {

Outputs AdaptRoiAlign(Builder& op, OnnxNode& node) {
  const bool half_pixel =
      node.opset() >= 16 &&
      node.Choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
  return RoiAlign(op, node.input(0), node.input(1), node.input(2),
                  {.bins = {node.Int("output_height", 1), node.Int("output_width", 1)},
                   .scale = node.Float("spatial_scale", 1)},
                  {.samples = node.Int("sampling_ratio", 0),
                   .half_pixel = half_pixel,
                   .maximum = node.Choice("mode", {"avg", "max"}) == 1});
}

Outputs AdaptMaxRoiPool(Builder& op, OnnxNode& node) {
  const Value rois = node.input(1);
  RequireShape(op, "regions", rois, {rois.dim(0), 5});
  return RoiMaxPool(
      op, node.input(0), Narrow(op, rois, 1, 1, 4), Squeeze(op, Narrow(op, rois, 1, 0, 1), {1}),
      {.bins = SizesAttribute(node, "pooled_shape"), .scale = node.Float("spatial_scale", 1)});
}

Outputs AdaptNonMaxSuppression(Builder& op, OnnxNode& node) {
  auto scalar = [&](int i, std::string_view name) -> std::optional<Expr> {
    const Value input = node.optional_input(i);
    if (!input || input.count() == 0) return std::nullopt;
    return SoleElement(op, input, name);
  };
  return NonMaxSuppression(op, node.input(0), node.input(1),
                           {.limit = op.SizeOf(scalar(2, "max_output_boxes_per_class").value_or(0)),
                            .max_overlap = scalar(3, "iou_threshold").value_or(0),
                            .score_above = scalar(4, "score_threshold"),
                            .centered = node.Flag("center_point_box")});
}

constexpr OnnxOperator kOperators[] = {
    {"MaxRoiPool", 2, AdaptMaxRoiPool},
    {"NonMaxSuppression", 5, AdaptNonMaxSuppression},
    {"RoiAlign", 3, AdaptRoiAlign},
};

const OnnxFamily kFamily("Detection", kOperators);

}  // namespace
}  // namespace limber::onnx_import
