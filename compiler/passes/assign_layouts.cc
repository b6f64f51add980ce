#include <algorithm>

#include "compiler/ir/index_map.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/view_inliner.h"

namespace limber {
namespace {

// Only to tell which of two strides is the greater.
constexpr int64_t kTypicalSize = 100;

// The axes of a kernel over `shape`, in the order in which `load` walks memory; nothing unless it
// walks along all of them.
std::optional<Axes> OrderInMemory(Expr load, const Shape& shape) {
  const Shape variables = LoopVariables(shape);
  Axes moving;
  std::vector<std::pair<int64_t, int64_t>> depths(shape.size());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const Dim variable = variables[axis];
    if (variable.constant()) continue;
    const auto* index =
        std::ranges::find_if(load.operands(), [&](Expr at) { return at.DependsOn(variable); });
    if (index == load.operands().end()) return std::nullopt;
    const Dim slope = Slope(index->size().value_or(variable), variable).value_or(1);
    const int64_t step = Evaluate(slope, [](Dim) { return kTypicalSize; }).value_or(1);
    depths[axis] = {index - load.operands().begin(), std::min(step, -step)};
    moving.push_back(axis);
  }
  Axes sorted = moving;
  std::ranges::stable_sort(sorted, {}, [&](int64_t axis) { return depths[axis]; });
  Axes order = AxisRange(0, shape.rank());
  for (int i = 0; i < moving.rank(); ++i) order[moving[i]] = sorted[i];
  return order;
}

std::optional<Axes> BetterOrder(Expr element, const Shape& shape) {
  for (Expr load : Loads(element)) {
    std::optional<Axes> order =
        load.tensor().is_constant() ? std::nullopt : OrderInMemory(load, shape);
    if (order && !std::ranges::is_sorted(*order)) return order;
  }
  return std::nullopt;
}

}  // namespace

void AssignLayouts(Graph& graph) {
  const ViewInliner inliner(graph);
  const absl::flat_hash_set<Value> pinned = DirectlyUsedValues(graph);
  ForEachPosition(graph.body, [&](Block& block, NodePosition node) {
    inliner.InlineInto(*node);
    auto* generate = node->As<primitive::Generate>();
    if (generate == nullptr || IsView(generate->element) || pinned.contains(node->result())) return;
    if (const std::optional<Axes> order = BetterOrder(generate->element, node->result().shape())) {
      StoreInOrder(block, node, *order);
    }
  });
  inliner.InlineIntoResults(graph.body);
}

}  // namespace limber
