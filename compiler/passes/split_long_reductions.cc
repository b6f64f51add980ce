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

Expr InTwoStages(Builder& op, const Shape& shape, Expr whole) {
  const Expr reduce = AsOneReduction(whole);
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
