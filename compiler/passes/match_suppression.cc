#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/routine_call.h"

namespace limber {

void MatchSuppression(Graph& graph) {
  ForEachPosition(graph.body, [](Block& block, NodePosition node) {
    const auto* composite = node->As<primitive::Composite>();
    if (composite == nullptr || composite->name != "suppress") return;
    const Values& operands = node->operands;
    if (operands[0].dtype() != DType::kFloat32) return;
    const Value kept(node->result().type());
    Builder op(block, node);
    AddCall(op, "suppress",
            {kept.dim(0), kept.dim(1), composite->attributes[0], operands[0], operands[1],
             operands[2], kept},
            0, {kept});
    ReplaceNode(block, node, {kept});
  });
}

}  // namespace limber
