#include "compiler/passes/contraction.h"
#include "compiler/passes/factors.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

// The right one is a constant if there is one, else the one along the last axis.
std::pair<Expr, Expr> OrderFactors(const Contraction& product, Shape variables,
                                   const ComputableValues& computable) {
  std::erase(variables, Dim(0));
  auto preference = [&](Expr factor) {
    return std::pair(computable.Suffice(factor),
                     !variables.empty() && factor.DependsOn(variables[-1]));
  };
  if (preference(product.left) > preference(product.right)) return {product.right, product.left};
  return {product.left, product.right};
}

void Recognize(Block& block, NodePosition node, const ComputableValues& computable) {
  const auto* generate = node->As<primitive::Generate>();
  if (generate == nullptr || computable.Contains(node->result())) return;
  const std::optional<Contraction> product = AsContraction(generate->element);
  if (!product || !product->left.DependsOn(product->k) || !product->right.DependsOn(product->k))
    return;
  const Shape variables = LoopVariables(node->result().shape());
  const auto [left, right] = OrderFactors(*product, variables, computable);

  AxisGroup batch, rows, columns;
  for (int axis = 0; axis < variables.rank(); ++axis) {
    const Dim variable = variables[axis];
    AxisGroup& shared_or_own = left.DependsOn(variable) ? batch : columns;
    (right.DependsOn(variable) ? shared_or_own : rows).Add(axis, variable);
  }
  if (columns.axes.empty()) return;  // Dot products use each element once.

  Builder op(block, node);
  const AxisGroup depth = GroupOf(product->k);
  const std::vector lefts = {batch, rows, depth};
  const std::vector rights = {batch, depth, columns};
  WrapInComposite(
      *node, composite::MatMul{
                 .left = FactorOf(op, SizesOf(lefts), Regroup(left, lefts), {2}, computable),
                 .right = RightFactorOf(op, SizesOf(rights), Regroup(right, rights), computable),
                 .batch_axes = batch.axes,
                 .row_axes = rows.axes,
                 .column_axes = columns.axes,
                 .allows_bytes = generate->allows_bytes});
}

}  // namespace

void RecognizeMatMul(Graph& graph) {
  const ComputableValues computable(graph);
  ForEachPosition(graph.body,
                  [&](Block& block, NodePosition node) { Recognize(block, node, computable); });
}

}  // namespace limber
