#include "compiler/ops/rearranging.h"

#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/operators/arguments.h"
#include "compiler/ops/axis_choice.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/padding.h"

namespace limber::onnx_import {
namespace {

Outputs AdaptCenterCropPad(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const Axes axes = node.Ints("axes", AxisRange(0, x.rank()));
  const AxisChoice choice(op, Shape(axes.begin(), axes.end()), x.rank());
  return FitCentered(op, x, choice.Spread(op.SizesOf(node.input(1)), x.shape()));
}

Outputs AdaptDepthToSpace(Builder& op, OnnxNode& node) {
  return DepthToSpace(op, node.input(0), node.Get<int64_t>("blocksize"),
                      node.Choice<BlockOrder>("mode", {"DCR", "CRD"}));
}

Expr PadFill(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  if (node.opset() < 11) return Scalar::FromReal(x.dtype(), node.Float("value", 0));
  const Value fill = node.optional_input(2);
  if (!fill || fill.count() == 0) return 0;
  ExpectSameType(x, fill);
  return SoleElement(op, fill, "constant_value");
}

Outputs AdaptPad(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const Value given_axes = node.optional_input(3);
  const AxisChoice axes(op, given_axes ? op.SizesOf(given_axes) : FirstAxes(x.rank()), x.rank());
  const Shape pads = GetSizes(op, node, node.opset() == 1 ? "paddings" : "pads", 1, /*since=*/11,
                              2 * axes.count());
  Expect(pads.rank() == 2 * axes.count(), "expected two pads for each of ", axes.count(),
         " axes, got ", pads.rank());
  const Shape none(x.rank(), 0);
  return Pad(op, x, axes.Spread(pads.Before(axes.count()), none),
             axes.Spread(pads.From(axes.count()), none),
             node.Choice<PadMode>("mode", {"constant", "reflect", "edge", "wrap"}),
             PadFill(op, node));
}

Outputs AdaptReverseSequence(Builder& op, OnnxNode& node) {
  return ReversePrefixes(op, node.input(0), node.input(1), node.Int("batch_axis", 1),
                         node.Int("time_axis", 0));
}

Outputs AdaptSpaceToDepth(Builder& op, OnnxNode& node) {
  return SpaceToDepth(op, node.input(0), node.Get<int64_t>("blocksize"), BlockOrder::kBlockMajor);
}

Outputs AdaptTile(Builder& op, OnnxNode& node) {
  return Tile(op, node.input(0), SizesOfLength(op, node.input(1), node.input(0).rank()));
}

constexpr OnnxOperator kOperators[] = {
    {"CenterCropPad", 2, AdaptCenterCropPad},
    {"DepthToSpace", 1, AdaptDepthToSpace},
    {"Pad", 4, AdaptPad},
    {"ReverseSequence", 2, AdaptReverseSequence},
    {"SpaceToDepth", 1, AdaptSpaceToDepth},
    {"Tile", 2, AdaptTile},
};

const OnnxFamily kFamily("Padding and rearranging", kOperators);

}  // namespace
}  // namespace limber::onnx_import
