#include "compiler/backends/cpu/lower.h"
#include "compiler/backends/routine_call.h"
#include "compiler/passes/editing.h"

namespace limber {

Lowered LowerTruePositions(Builder& op, const composite::TruePositions& search, Value result) {
  const Value positions(result.type());
  CallRoutine(op, "true_positions",
              cpu::TruePositionsCall<Symbolic>{.length = search.flags.dim(0),
                                               .count = positions.dim(0),
                                               .flags = search.flags,
                                               .positions = positions},
              0, {positions});
  return Values{positions};
}

Lowered LowerSuppression(Builder& op, const composite::Suppression& suppression, Value result) {
  if (suppression.corners.dtype() != DType::kFloat32)
    return Decline("its boxes are ", suppression.corners.dtype());
  const Value kept(result.type());
  CallRoutine(op, "suppress",
              cpu::SuppressCall<Symbolic>{.problems = kept.dim(0),
                                          .boxes = kept.dim(1),
                                          .limit = suppression.limit,
                                          .corners = suppression.corners,
                                          .candidates = suppression.candidates,
                                          .threshold = suppression.threshold,
                                          .kept = kept},
              0, {kept});
  return Values{kept};
}

void LowerSorts(Graph& graph) {
  ForEachPosition(graph.body, [](Block& block, NodePosition node) {
    if (!node->As<primitive::Sort>()) return;
    const Value keys = node->operands[0];
    const Value positions = node->result();
    const Value workspace(Type{DType::kInt64, keys.shape().Then({2})});
    Builder op(block, node);
    CallRoutine(op, "sort",
                cpu::SortCall<Symbolic>{.rows = keys.dim(0),
                                        .length = keys.dim(1),
                                        .count = positions.dim(1),
                                        .keys = keys,
                                        .positions = positions,
                                        .workspace = workspace},
                0, {positions, workspace});
    block.nodes.erase(node);
  });
}

}  // namespace limber
