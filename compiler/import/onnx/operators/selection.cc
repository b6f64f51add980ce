#include "compiler/ops/selection.h"

#include "compiler/import/onnx/node.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber::onnx_import {
namespace {

// Without an axis, an operator works on the flattened input.
std::pair<Value, int64_t> InputAndAxis(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  if (const std::optional<int64_t> axis = node.Find<int64_t>("axis")) return {x, *axis};
  return {Reshape(op, x, {x.count()}), 0};
}

Outputs AdaptCompress(Builder& op, OnnxNode& node) {
  const auto [x, axis] = InputAndAxis(op, node);
  return Compress(op, x, node.input(1), axis);
}

Outputs AdaptNonZero(Builder& op, OnnxNode& node) { return NonZero(op, node.input(0)); }

Outputs AdaptTopK(Builder& op, OnnxNode& node) {
  const Dim count =
      node.opset() < 10 ? node.Get<int64_t>("k") : op.SizeOf(SoleElement(op, node.input(1), "k"));
  node.Flag("sorted");  // without it, any order will do
  const auto [values, positions] =
      TopK(op, node.input(0), count, node.Int("axis", -1), node.Flag("largest", true));
  return {values, positions};
}

Outputs AdaptUnique(Builder& op, OnnxNode& node) {
  const auto [x, axis] = InputAndAxis(op, node);
  const Distinct distinct = Unique(op, x, axis, {.sorted = node.Flag("sorted", true)});
  return {distinct.values, distinct.first_positions, distinct.inverse, distinct.counts};
}

constexpr OnnxOperator kOperators[] = {
    {"Compress", 2, AdaptCompress},
    {"NonZero", 1, AdaptNonZero},
    {"TopK", 2, AdaptTopK},
    {"Unique", 1, AdaptUnique},
};

const OnnxFamily kFamily("Sorting and selection", kOperators);

}  // namespace
}  // namespace limber::onnx_import
