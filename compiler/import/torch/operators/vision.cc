#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/convolution.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/regions.h"
#include "compiler/ops/slicing.h"
#include "compiler/ops/suppression.h"

namespace limber::torch_import {
namespace {

Outputs AdaptSuppression(Builder& op, AtenNode& node) {
  const Value boxes = node.Tensor("dets");
  RequireShape(op, "boxes", boxes, {boxes.dim(0), 4});
  // A box whose corners are swapped overlaps nothing, like one without area.
  const Value corners = op.Generate(boxes.dtype(), {1, boxes.dim(0), 4}, [&](const Index& at) {
    return Max(boxes[{at[1], at[2]}], boxes[{at[1], at[2] % 2}]);
  });
  const Value kept =
      NonMaxSuppression(op, corners, Unsqueeze(op, node.Tensor("scores"), {0, 1}),
                        {.limit = boxes.dim(0), .max_overlap = node.Number("iou_threshold")});
  return SliceAt(op, kept, 1, 2);
}

// Each row of `rois` is an image's number and then a box.
struct Regions {
  Regions(Builder& op, AtenNode& node)
      : options{.bins = {node.Size(op, "pooled_height"), node.Size(op, "pooled_width")},
                .scale = node.Float("spatial_scale")} {
    const Value rois = node.Tensor("rois");
    RequireShape(op, "regions", rois, {rois.dim(0), 5});
    batches = Convert(op, SliceAt(op, rois, 1, 0), DType::kInt64);
    boxes = Narrow(op, rois, 1, 1, 4);
  }

  RegionOptions options;
  Value batches;
  Value boxes;
};

Outputs AdaptRoiAlign(Builder& op, AtenNode& node) {
  const Regions regions(op, node);
  return RoiAlign(op, node.self(), regions.boxes, regions.batches, regions.options,
                  {.samples = std::max<int64_t>(node.Int("sampling_ratio"), 0),
                   .half_pixel = node.Flag("aligned")});
}

Outputs AdaptRoiPool(Builder& op, AtenNode& node) {
  const Regions regions(op, node);
  return RoiMaxPool(op, node.self(), regions.boxes, regions.batches, regions.options);
}

Outputs AdaptDeformableConvolution(Builder& op, AtenNode& node) {
  auto pair = [&](const std::string& name) {
    return Axes{node.Int(name + "_h"), node.Int(name + "_w")};
  };
  const Value mask = node.Tensor("mask");
  return DeformableConvolution(
      op, node.self(), node.Tensor("weight"), node.Tensor("bias"), node.Tensor("offset"),
      node.Flag("use_mask") ? mask : Value(),
      {{pair("stride"), pair("dilation"), pair("pad").Then(pair("pad"))}, node.Int("groups")},
      node.Int("offset_groups"));
}

const AtenFamily kFamily("torchvision",
                         {
                             {"torchvision.deform_conv2d", AdaptDeformableConvolution},
                             {"torchvision.nms", AdaptSuppression},
                             {"torchvision.roi_align", AdaptRoiAlign},
                             {"torchvision.roi_pool", AdaptRoiPool},
                         });

}  // namespace
}  // namespace limber::torch_import
