#include <algorithm>

#include "compiler/passes/passes.h"
#include "compiler/passes/view_inliner.h"

namespace limber {

void ShrinkBroadcasts(Graph& graph) {
  const ViewInliner inliner(graph);
  const absl::flat_hash_set<Value> pinned = DirectlyUsedValues(graph);
  ForEachPosition(graph.body, [&](Block& block, NodePosition node) {
    inliner.InlineInto(*node);
    auto* generate = node->As<primitive::Generate>();
    if (generate == nullptr || pinned.contains(node->result())) return;
    Expr& element = generate->element;
    if (IsView(element) || !element.Contains(Op::kLoad) || element.Contains(Op::kReduce)) return;
    const Shape& shape = node->result().shape();
    auto repeats = [&](Dim variable) {
      return !variable.constant() && !(variable.extent() <= 1).proved() &&
             !element.DependsOn(variable);
    };
    if (std::ranges::none_of(LoopVariables(shape), repeats)) return;
    Builder op(block, node);
    element = Tabulated(op, shape, element);
  });
}

}  // namespace limber
