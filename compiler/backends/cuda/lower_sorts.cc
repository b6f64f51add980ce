#include "compiler/backends/cuda/calls.h"
#include "compiler/backends/cuda/lower.h"
#include "compiler/passes/editing.h"

namespace limber {
namespace {

// No GPU holds a longer row.
constexpr int kMostLengthBits = 40;

Dim RoundsFor(Dim length) {
  Dim rounds = 0;
  for (int bits = 0; bits < kMostLengthBits; bits += GpuMergeCall::kWayBits)
    rounds += (length > (int64_t{1} << bits)).value();
  return rounds;
}

}  // namespace

void LowerGpuSorts(Graph& graph) {
  ForEachPosition(graph.body, [](Block& block, NodePosition node) {
    if (!node->As<primitive::Sort>()) return;
    Builder op(block, node);
    const Value keys = node->operands[0];
    const Value unsorted = op.Materialize(keys.shape(), LoopIndex(keys.shape())[1]);
    const Values sorted =
        op.Loop(RoundsFor(keys.dim(1)), {unsorted}, [&](Dim round, const Values& positions) {
          const Value merged(keys.type());
          CallGpuKernel(op,
                        GpuMergeCall{.round = round,
                                     .count = node->result().dim(1),
                                     .keys = keys,
                                     .positions = positions[0],
                                     .merged = merged},
                        0, {merged});
          return Builder::LoopStep{{merged}};
        });
    ReplaceNode(block, node, sorted);
  });
}

}  // namespace limber
