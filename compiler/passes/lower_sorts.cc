#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/routine_call.h"

namespace limber {

void LowerSorts(Graph& graph) {
  ForEachPosition(graph.body, [](Block& block, NodePosition node) {
    if (!node->As<primitive::Sort>()) return;
    const Value keys = node->operands[0];
    const Value positions = node->result();
    const Value workspace(Type{DType::kInt64, keys.shape().Then({2})});
    Builder op(block, node);
    AddCall(op, "sort", {keys.dim(0), keys.dim(1), positions.dim(1), keys, positions, workspace}, 0,
            {positions, workspace});
    block.nodes.erase(node);
  });
}

}  // namespace limber
