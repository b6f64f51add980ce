#include "compiler/ops/forest.h"

namespace limber {
namespace {

Expr AsIndex(Expr number) { return Cast(DType::kInt64, number); }

// [rows, trees]: the node at which each walk ends.
Value LeavesReached(Builder& op, const composite::Forest& forest, int64_t depth) {
  const Shape walks = {forest.rows.dim(0), forest.roots.dim(0)};
  const Value roots =
      op.Generate(DType::kInt32, walks, [&](const Index& at) { return forest.roots[{at[1]}]; });
  if (depth == 0) return roots;
  return op.Update(roots, walks.Inserting(1, depth), [&](const Index& step, Value nodes) {
    const Index walk = step.Without(1);
    const Index split = {AsIndex(nodes[walk])};
    const Expr value = forest.rows[{walk[0], AsIndex(forest.features[split])}];
    const Expr child = Select(IsNan(value), AsIndex(forest.nan_children[split]),
                              AsIndex(value > forest.thresholds[split]));
    return Builder::Store{walk, forest.children[split.Then({child})], nodes[walk] >= 0};
  });
}

}  // namespace

Value WalkForest(Builder& op, const composite::Forest& forest, int64_t depth, int64_t targets,
                 Op combine) {
  const DType dtype = forest.leaves.dtype();
  auto definition = [&] {
    const Value nodes = LeavesReached(op, forest, depth);
    return Values{op.Generate(dtype, {nodes.dim(0), targets}, [&](const Index& at) {
      return Reduce(combine, nodes.dim(1), [&](Expr tree) {
        const Expr leaf = AsIndex(~nodes[{at[0], tree}]);
        const Expr column = at[1] - AsIndex(forest.first_targets[{tree}]);
        return If(column >= 0 && column < Expr(forest.leaves.dim(1)),
                  Cast(DType::kFloat64, forest.leaves[{leaf, column}]),
                  Identity(combine, DType::kFloat64));
      });
    })};
  };
  const bool is_usual = combine == Op::kAdd && dtype == DType::kFloat32;
  return (is_usual ? op.Composite(forest, definition) : definition())[0];
}

}  // namespace limber
