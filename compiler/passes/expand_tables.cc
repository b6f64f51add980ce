#include <algorithm>

#include "compiler/ir/builder.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

// Whether `load` divides the innermost of `loops` to find its element, and reads that element again
// in other loops.
bool GathersRepeatedly(Expr load, const Shape& loops) {
  auto divides = [&](Expr index) { return !Slope(*index.size(), loops[-1]); };
  return IsView(load) && std::ranges::any_of(load.operands(), divides) &&
         std::ranges::any_of(loops, [&](Dim loop) {
           return !load.DependsOn(loop) && !(loop.extent() < 16).proved();
         });
}

}  // namespace

void ExpandTables(Graph& graph) {
  ForEachPosition(graph.body, [](Block& block, NodePosition node) {
    auto* generate = node->As<primitive::Generate>();
    // Only a load that every element makes is sure to be valid everywhere.
    if (generate == nullptr || generate->element.Contains(Op::kIf) ||
        generate->element.Contains(Op::kReduce) || IsView(generate->element)) {
      return;
    }
    const Shape& shape = node->result().shape();
    Shape loops = LoopVariables(shape);
    std::erase(loops, Dim(0));
    if (loops.empty()) return;
    Builder op(block, node);
    generate->element = Rewrite(generate->element, [&](Expr part) {
      if (part.op() != Op::kLoad || !GathersRepeatedly(part, loops)) return part;
      return Tabulated(op, shape, part);
    });
  });
}

}  // namespace limber
