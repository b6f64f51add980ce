#include "compiler/ops/indexing.h"

#include <array>

#include "compiler/import/onnx/node.h"

namespace limber::onnx_import {
namespace {

std::optional<Op> Reduction(OnnxNode& node) {
  constexpr std::array<std::optional<Op>, 5> kOps = {std::nullopt, Op::kAdd, Op::kMultiply,
                                                     Op::kMaximum, Op::kMinimum};
  return kOps[node.Choice("reduction", {"none", "add", "mul", "max", "min"})];
}

Outputs AdaptGather(Builder& op, OnnxNode& node) {
  return Gather(op, node.input(0), node.input(1), node.Int("axis", 0));
}

Outputs AdaptGatherElements(Builder& op, OnnxNode& node) {
  return GatherElements(op, node.input(0), node.input(1), node.Int("axis", 0));
}

Outputs AdaptGatherNd(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  const Value indices = node.input(1);
  const int64_t batch_rank = node.Int("batch_dims", 0);
  Expect(batch_rank >= 0 && batch_rank < x.rank(), "expected batch_dims below the rank of ",
         x.type(), ", got ", batch_rank);
  // The number of coordinates sets the result's rank.
  int depth = 1;
  while (depth < x.rank() - batch_rank && !node.Decide(Eq(indices.dim(-1), depth))) ++depth;
  return GatherNd(op, x, indices, depth, static_cast<int>(batch_rank));
}

Outputs AdaptScatterElements(Builder& op, OnnxNode& node) {
  return ScatterElements(op, node.input(0), node.input(1), node.input(2), node.Int("axis", 0),
                         Reduction(node));
}

Outputs AdaptScatterNd(Builder& op, OnnxNode& node) {
  return ScatterNd(op, node.input(0), node.input(1), node.input(2), Reduction(node));
}

Outputs AdaptTensorScatter(Builder& op, OnnxNode& node) {
  return WriteRows(op, node.input(0), node.input(1), node.optional_input(2), node.Int("axis", -2),
                   node.Choice<bool>("mode", {"linear", "circular"}));
}

constexpr OnnxOperator kOperators[] = {
    {"Gather", 2, AdaptGather},
    {"GatherElements", 2, AdaptGatherElements},
    {"GatherND", 2, AdaptGatherNd},
    {"Scatter", 3, AdaptScatterElements},
    {"ScatterElements", 3, AdaptScatterElements},
    {"ScatterND", 3, AdaptScatterNd},
    {"TensorScatter", 3, AdaptTensorScatter},
};

const OnnxFamily kFamily("Indexing", kOperators);

}  // namespace
}  // namespace limber::onnx_import
