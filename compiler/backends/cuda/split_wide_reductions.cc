#include "compiler/backends/cuda/passes.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"

namespace limber {
namespace {

constexpr int64_t kTermsPerPart = 1024;
// Fewer terms take a block less time than another launch does.
constexpr int64_t kLeastWideTerms = 8 * kTermsPerPart;
// About how many threads share a reduction whose terms lie side by side.
constexpr int64_t kThreadsAlongRow = 64;

bool ReducesLazily(Expr element) {
  bool found = false;
  ForEachPart(element, [&](Expr part) {
    found |= part.op() == Op::kIf &&
             (part.operand(1).Contains(Op::kReduce) || part.operand(2).Contains(Op::kReduce));
  });
  return found;
}

// Whether each thread's share would outweigh the threads that there are.
Condition IsWide(Expr reduce, Dim results) {
  const Dim k = reduce.variable();
  const int64_t threads = LoadsAlongRows(reduce, k) ? kThreadsAlongRow : 1;
  return k.extent() >= kLeastWideTerms && MultiplySaturating(results, threads) < k.extent();
}

Expr InParts(Builder& op, const Shape& shape, Expr whole) {
  Shape results = shape;
  Index at = LoopIndex(shape);
  size_t free_variables = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (whole.DependsOn(*at[axis].size())) {
      ++free_variables;
    } else {
      results[axis] = 1;
      at[axis] = Dim(0);
    }
  }
  if (free_variables < whole.indices().size()) return whole;  // It is within another.
  const Expr reduce = AsOneReduction(whole);
  const Condition is_wide = IsWide(reduce, Product(results)) && Product(shape) > 0;
  if (is_wide.refuted()) return whole;

  const Dim terms = reduce.variable().extent();
  const Dim count = Select(is_wide, terms / kTermsPerPart, 0);
  const Shape staged = results.Inserting(0, count);
  const Index own = LoopIndex(staged);
  const Value parts =
      op.Materialize(staged, PartOfReduction(ElementAt(reduce, shape, own.From(1)),
                                             own[0] * kTermsPerPart, kTermsPerPart));
  const Expr of_parts =
      Reduce(reduce.combine(), count, [&](Expr part) { return parts[at.Inserting(0, part)]; });
  const Expr rest =
      PartOfReduction(reduce, count * kTermsPerPart, Select(is_wide, terms % kTermsPerPart, terms));
  return Apply(reduce.combine(),
               {If(is_wide, of_parts, Identity(reduce.combine(), reduce.dtype())), rest});
}

}  // namespace

void SplitWideReductions(Graph& graph) {
  ForEachPosition(graph.body, [](Block& block, NodePosition node) {
    auto* generate = node->As<primitive::Generate>();
    if (generate == nullptr || !generate->element.Contains(Op::kReduce) ||
        ReducesLazily(generate->element))
      return;
    Builder op(block, node);
    generate->element = Rewrite(generate->element, [&](Expr part) {
      const bool splits = part.op() == Op::kReduce && part.combine() != Op::kMultiply;
      return splits ? InParts(op, node->result().shape(), part) : part;
    });
  });
}

}  // namespace limber
