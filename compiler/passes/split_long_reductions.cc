#include <algorithm>

#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

// Enough to pay for a task, and few enough to leave one for each of a GPU's blocks.
constexpr int64_t kTermsPerPart = 1 << 14;

// Threads could share this many results as they are.
constexpr int64_t kManyResults = 8;

// One reduction for a nest of them, as far as the terms lie in memory as one run.
Expr Merged(Expr outer) {
  if (outer.operand(0).op() != Op::kReduce || outer.operand(0).combine() != outer.combine())
    return outer;
  const Expr inner = Merged(outer.operand(0));
  const Shape extents = {outer.variable().extent(), inner.variable().extent()};
  const Dim k = Dim::FreshIndex(Product(extents));
  const Expr term =
      Substitute(inner.operand(0), {outer.variable(), inner.variable()}, Unflatten(k, extents));
  auto is_in_order = [&](Expr load) {
    const std::optional<Dim> offset = Flatten(IndexOf(load), load.tensor().shape()).size();
    return !load.DependsOn(k) || (offset && Slope(*offset, k));
  };
  const Expr merged = ReduceOver(outer.combine(), k, term);
  const bool is_still_a_loop = merged.op() == Op::kReduce && merged.variable() == k;
  return is_still_a_loop && std::ranges::all_of(Loads(term), is_in_order) ? merged : outer;
}

Expr InTwoStages(Builder& op, const Shape& shape, Expr whole) {
  const Expr reduce = Merged(whole);
  const Dim terms = reduce.variable().extent();
  if (reduce.operand(0).Contains(Op::kReduce) || (terms < 4 * kTermsPerPart).proved()) return whole;
  const Shape staged = shape.Then({terms / kTermsPerPart});
  const Value parts = op.Materialize(
      staged, PartOfReduction(reduce, LoopIndex(staged)[-1] * kTermsPerPart, kTermsPerPart));
  const Expr of_parts = Reduce(reduce.combine(), staged[-1],
                               [&](Expr part) { return parts[LoopIndex(shape).Then({part})]; });
  const Expr rest = PartOfReduction(reduce, staged[-1] * kTermsPerPart, terms % kTermsPerPart);
  return Apply(reduce.combine(), {of_parts, rest});
}

// The reduction that `element` only scales, casts or takes a root of.
std::optional<Expr> LoneReduction(Expr element) {
  while (element.op() != Op::kReduce) {
    auto reduces = [](Expr operand) { return operand.Contains(Op::kReduce); };
    if (element.op() == Op::kIf || std::ranges::count_if(element.operands(), reduces) != 1)
      return std::nullopt;
    element = *std::ranges::find_if(element.operands(), reduces);
  }
  return element;
}

}  // namespace

void SplitLongReductions(Graph& graph) {
  ForEachPosition(graph.body, [](Block& block, NodePosition node) {
    auto* generate = node->As<primitive::Generate>();
    if (generate == nullptr || !(node->result().count() < kManyResults).proved()) return;
    const std::optional<Expr> reduce = LoneReduction(generate->element);
    if (!reduce || reduce->combine() == Op::kMultiply) return;
    Builder op(block, node);
    generate->element =
        Replace(generate->element, *reduce, InTwoStages(op, node->result().shape(), *reduce));
  });
}

}  // namespace limber
