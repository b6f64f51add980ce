#include "compiler/passes/contraction.h"

#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"

namespace limber {

std::optional<Contraction> AsContraction(Expr element) {
  const bool is_cast = element.op() == Op::kCast && element.operand(0).dtype() == DType::kFloat32;
  const Expr sum = is_cast ? element.operand(0) : element;
  if (sum.op() != Op::kReduce || sum.combine() != Op::kAdd) return std::nullopt;
  const Expr product = sum.operand(0);
  if (product.op() != Op::kMultiply || product.Contains(Op::kReduce)) return std::nullopt;
  return Contraction{sum.variable(), product.operand(0), product.operand(1)};
}

void AxisGroup::Add(int axis, Dim variable) {
  if (variable.constant()) return;
  variables.push_back(variable);
  axes.push_back(axis);
}

Shape AxisGroup::extents() const {
  Shape extents;
  for (Dim variable : variables) extents.push_back(variable.extent());
  return extents;
}

AxisGroup GroupOf(Dim variable) { return {.variables = {variable}}; }

Shape SizesOf(const std::vector<AxisGroup>& groups) {
  Shape sizes;
  for (const AxisGroup& group : groups) sizes.push_back(group.size());
  return sizes;
}

Expr Regroup(Expr expr, const std::vector<AxisGroup>& groups) {
  const Index at = LoopIndex(SizesOf(groups));
  Shape variables;
  Index values;
  for (int axis = 0; axis < at.rank(); ++axis) {
    variables = variables.Then(groups[axis].variables);
    values = values.Then(Unflatten(at[axis], groups[axis].extents()));
  }
  return Substitute(expr, variables, values);
}

void AddScores(Builder& op, composite::Attention& attention, Expr score) {
  const Shape shape = attention.query.shape().With(2, attention.key.dim(1));
  const Index at = LoopIndex(shape);
  attention.products = op.Materialize(shape, Reduce(Op::kAdd, attention.query.dim(2), [&](Expr k) {
                                        return attention.scale[{}] *
                                               attention.query[at.With(2, k)] *
                                               attention.key[{at[0], at[2], k}];
                                      }));
  attention.scores = op.Materialize(shape, Replace(score, TileElement(), attention.products[at]));
}

void WrapInComposite(Node& node, composite::Operation operation) {
  Block& definition = node.regions.emplace_back();
  DefineAs(definition, definition.nodes.end(),
           definition.results.emplace_back(node.result().type()),
           node.As<primitive::Generate>()->element, node.origins);
  node.primitive = primitive::Composite{std::move(operation)};
}

}  // namespace limber
