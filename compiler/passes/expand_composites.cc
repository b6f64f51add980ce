#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {

void ExpandComposites(Graph& graph) {
  ForEachPosition(graph.body, [](Block& block, NodePosition node) {
    if (!node->As<primitive::Composite>()) return;
    block.nodes.splice(node, node->regions[0].nodes);
    ReplaceNode(block, node, node->regions[0].results);
  });
}

}  // namespace limber
