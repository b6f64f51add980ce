#include "compiler/ops/movement.h"

#include <algorithm>

#include "compiler/import/onnx/node.h"
#include "compiler/import/onnx/operators/arguments.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/reshaping.h"
#include "compiler/ops/slicing.h"

namespace limber::onnx_import {
namespace {

Outputs AdaptConcat(Builder& op, OnnxNode& node) {
  return Concat(op, node.inputs(),
                node.opset() < 4 ? node.Int("axis", 1) : node.Get<int64_t>("axis"));
}

Outputs AdaptExpand(Builder& op, OnnxNode& node) {
  return Expand(op, node.input(0), ValidShape(op, op.SizesOf(node.input(1))));
}

Outputs AdaptFlatten(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.Int("axis", 1);
  return Reshape(op, x, {Product(x.shape().Before(axis)), Product(x.shape().From(axis))});
}

Outputs AdaptIdentity(Builder& op, OnnxNode& node) { return node.input(0); }

Outputs AdaptReshape(Builder& op, OnnxNode& node) {
  return ReshapeInferring(op, node.input(0), GetSizes(op, node, "shape", 1, /*since=*/5),
                          node.Flag("allowzero") ? Zero::kItself : Zero::kInputSize);
}

Outputs AdaptSlice(Builder& op, OnnxNode& node) {
  constexpr int kSince = 10;
  const Value x = node.input(0);
  const Shape starts = GetSizes(op, node, "starts", 1, kSince);
  const Shape ends = GetSizes(op, node, "ends", 2, kSince);
  const Shape axes = FindSizes(op, node, "axes", 3, kSince).value_or(FirstAxes(starts.rank()));
  const Value steps = node.optional_input(4);
  const AxisChoice choice(op, axes, x.rank());
  return Slice(op, x, choice, starts, ends, steps ? op.SizesOf(steps) : Shape(starts.rank(), 1));
}

Outputs AdaptSplit(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.Int("axis", 0);
  const int count = node.output_count();
  const int64_t declared = node.Int("num_outputs", count);
  Expect(declared == count, "num_outputs is ", declared, ", but the node has ", count, " outputs");
  const int since = node.opset() == 1 && node.optional_input(1) ? 1 : 13;
  Shape sizes = FindSizes(op, node, "split", 1, since, count).value_or(Shape());
  if (sizes.empty()) {
    // Since opset 18 the last part may be smaller.
    const bool is_even = node.opset() < 18;
    sizes.assign(count, is_even ? x.dim(axis) / count : CeilDivide(x.dim(axis), count));
    if (!is_even) sizes[-1] = x.dim(axis) - sizes[0] * (count - 1);
  }
  Expect(sizes.rank() == count, "expected ", count, " sizes to split into, got ", sizes.rank());
  return Split(op, x, axis, sizes);
}

Outputs AdaptSqueeze(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  Shape axes = FindSizes(op, node, "axes", 1, /*since=*/13).value_or(Shape());
  if (axes.empty()) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (node.Decide(Eq(x.dim(axis), 1))) axes.push_back(axis);
    }
  }
  return Squeeze(op, x, AxisChoice(op, axes, x.rank()));
}

Outputs AdaptTranspose(Builder& op, OnnxNode& node) {
  Axes reversed = AxisRange(0, node.input(0).rank());
  std::ranges::reverse(reversed);
  return Transpose(op, node.input(0), node.Ints("perm", reversed));
}

Outputs AdaptUnsqueeze(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const Shape axes = GetSizes(op, node, "axes", 1, /*since=*/13);
  Expect(axes.rank() <= kMaxRank, "expected at most ", kMaxRank, " axes, got ", axes.rank());
  return Unsqueeze(op, x, AxisChoice(op, axes, x.rank() + axes.rank()));
}

constexpr OnnxOperator kOperators[] = {
    {"Concat", OnnxOperator::kAnyCount, AdaptConcat},
    {"Expand", 2, AdaptExpand},
    {"Flatten", 1, AdaptFlatten},
    {"Identity", 1, AdaptIdentity},
    {"Reshape", 2, AdaptReshape},
    {"Slice", 5, AdaptSlice},
    {"Split", 2, AdaptSplit},
    {"Squeeze", 2, AdaptSqueeze},
    {"Transpose", 1, AdaptTranspose},
    {"Unsqueeze", 2, AdaptUnsqueeze},
};

const OnnxFamily kFamily("Moving elements", kOperators);

}  // namespace
}  // namespace limber::onnx_import
