#include <algorithm>

#include "compiler/ir/index_map.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

constexpr int kNoAxis = -1;

// The axis of its tensor that `load` walks along in the innermost of `loops`, if it comes back to
// each element in some other loop.
int AxisReadRepeatedly(Expr load, const Shape& loops) {
  if (std::ranges::all_of(loops, [&](Dim loop) { return load.DependsOn(loop); })) return kNoAxis;
  const auto* index = std::ranges::find(load.operands(), Expr(loops[-1]));
  return index == load.operands().end() ? kNoAxis
                                        : static_cast<int>(index - load.operands().begin());
}

}  // namespace

void OrientTables(Graph& graph) {
  absl::flat_hash_map<Value, int> axes;
  for (Value value : DirectlyUsedValues(graph)) axes[value] = kNoAxis;
  ForEachNode(graph.body, [&](Node& node) {
    const auto* generate = node.As<primitive::Generate>();
    if (generate == nullptr) return;
    Shape loops = LoopVariables(node.result().shape());
    std::erase(loops, Dim(0));
    for (Expr load : Loads(generate->element)) {
      const int axis = AxisReadRepeatedly(load, loops);
      if (const auto [entry, is_new] = axes.try_emplace(load.tensor(), axis); entry->second != axis)
        entry->second = kNoAxis;
    }
  });

  ForEachPosition(graph.body, [&](Block& block, NodePosition node) {
    const auto found = node->As<primitive::Generate>() ? axes.find(node->result()) : axes.end();
    if (found == axes.end() || found->second == kNoAxis) return;
    const int axis = found->second;
    const Shape& shape = node->result().shape();
    if (Product(shape.From(axis + 1)) != 1)
      StoreInOrder(block, node, AxisRange(0, shape.rank()).Without(axis).Then({axis}));
  });
  InlineViews(graph);
}

}  // namespace limber
