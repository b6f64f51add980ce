// The operators on images whose channels lie in blocks. Limber chooses layouts itself, so here such
// an image is an ordinary one whose channels are padded to whole blocks, and only the filters are
// rearranged. UnblockChannels has made sure that no other node can tell.

#include "compiler/import/onnx/operators/arguments.h"
#include "compiler/import/onnx/operators/channels_last.h"
#include "compiler/import/onnx/operators/inner_node.h"
#include "compiler/import/onnx/operators/microsoft_domains.h"
#include "compiler/ops/padding.h"
#include "compiler/ops/resize.h"

namespace limber::onnx_import {
namespace {

Outputs AdaptReorderInput(Builder& op, OnnxNode& node) {
  const Value given = Images(node);
  const Value x = node.Flag("channels_last") ? FromChannelsLast(op, given) : given;
  const int64_t block = node.Get<int64_t>(kBlockAttribute);
  const Shape none(x.rank(), 0);
  return Pad(op, x, none, none.With(1, CeilDivide(x.dim(1), block) * block - x.dim(1)));
}

Outputs AdaptReorderOutput(Builder& op, OnnxNode& node) {
  const Value x = Images(node);
  const int64_t channels = node.Get<int64_t>("channels");
  op.Require(Dim(channels) >= 0 && x.dim(1) >= channels, "cannot take ", channels, " channels of ",
             x.shape());
  const Value y = Narrow(op, x, 1, 0, channels);
  return node.Flag("channels_last") ? ToChannelsLast(op, y) : y;
}

// The filters keep their usual shape, but lie as [filter blocks, channel blocks, taps, channel,
// filter]. Fewer channels than a block are not blocked.
Value PlainFilters(Builder& op, Value blocked, int64_t block) {
  Expect(blocked.rank() == 4, "expected weights of rank 4, got ", blocked.type());
  const Shape& shape = blocked.shape();
  const int64_t channel_block = (shape[1] < block).proved() ? 1 : block;
  op.Require(Eq(shape[0] % block, 0) && Eq(shape[1] % channel_block, 0),
             "expected weights in whole blocks of ", block, ", got ", shape);
  const Value stored = Reshape(
      op, blocked,
      {shape[0] / block, shape[1] / channel_block, shape[2], shape[3], channel_block, block});
  return Reshape(op, Transpose(op, stored, {0, 5, 1, 4, 2, 3}), shape);
}

Outputs AdaptConv(Builder& op, OnnxNode& node) {
  const Value filters = PlainFilters(op, node.input(1), node.Get<int64_t>(kBlockAttribute));
  return InnerNode(node, {Images(node), filters, node.optional_input(2), node.optional_input(3)})
      .Apply(op, "FusedConv", kMicrosoftDomain);
}

Outputs AdaptUpsample(Builder& op, OnnxNode& node) {
  using enum ResizeOptions::Coordinates;
  const Value x = Images(node);
  const Axes scales = node.Ints("scales", {});
  Expect(scales.rank() == 4 && scales[0] == 1 && scales[1] == 1 && scales[2] > 0 && scales[3] > 0,
         "expected 'scales' of 1, 1 and two positive numbers");
  const auto interpolation = node.Choice<Interpolation>("mode", {"nearest", "linear"});
  constexpr ResizeOptions::Coordinates kCoordinates[] = {kAsymmetric, kAlignCorners, kHalfPixel};
  const int coordinates =
      node.Choice("coordinate_transformation_mode", {"asymmetric", "align_corners", "half_pixel"});
  auto axis = [&](int i) { return ResizeTo(op, x, i, x.dim(i) * scales[i]); };
  return Resize(op, x, {axis(2), axis(3)},
                {.interpolation = interpolation,
                 .coordinates = kCoordinates[coordinates],
                 .rounding = ResizeOptions::Rounding::kDown});
}

constexpr OnnxOperator kOperators[] = {
    {"AveragePool", 1, AdaptAs<"AveragePool">},
    {"Conv", 4, AdaptConv},
    {"GlobalAveragePool", 1, AdaptAs<"GlobalAveragePool">},
    {"GlobalMaxPool", 1, AdaptAs<"GlobalMaxPool">},
    {"MaxPool", 1, AdaptAs<"MaxPool">},
    {"ReorderInput", 1, AdaptReorderInput},
    {"ReorderOutput", 1, AdaptReorderOutput},
    {"Upsample", 1, AdaptUpsample},
};

const OnnxFamily kFamily("In `com.microsoft.nchwc`", kOperators, kBlockedDomain);

}  // namespace
}  // namespace limber::onnx_import
