#include <algorithm>

#include "compiler/backends/cuda/calls.h"
#include "compiler/backends/cuda/passes.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

// Every block of a call computes what it reads through a hook. This covers a rotary embedding.
constexpr int kMostHookCost = 32;

// Whether `producer` is the left factor and nothing else, and only reduces whole rows, which the
// threads of a block can do together.
bool IsNormOfRows(const Node& producer, const primitive::Call& call) {
  const Value rows = producer.result();
  const primitive::Call::Hook left = ArgumentsOf<GpuProductsCall>(call).left;
  if (!ReadsInOrder(left.element, left.domain) || left.element.tensor() != rows ||
      rows.dim(-1) != left.domain[2])
    return false;
  for (const GpuProductsCall::Product& product : GpuProductsCall::ProductsOf(call)) {
    if (std::ranges::count(Loads(product.epilogue.element), rows, &Expr::tensor) != 0) return false;
  }
  bool reduces_rows = true;
  ForEachPart(*ElementOf(rows), [&](Expr part) {
    if (part.op() == Op::kReduce) reduces_rows &= !part.DependsOn(LoopVariables(rows.shape())[-1]);
  });
  return reduces_rows;
}

bool Pays(const Node& producer, const Node& consumer) {
  const Expr element = *ElementOf(producer.result());
  if (element.Contains(Op::kFault)) return false;
  if (const auto* generate = consumer.As<primitive::Generate>())
    return generate->element.Contains(Op::kReduce) && !element.Contains(Op::kReduce);
  const primitive::Call* products = AsCallOf<GpuProductsCall>(consumer);
  if (element.Contains(Op::kReduce))
    return products != nullptr && IsNormOfRows(producer, *products);
  return (products != nullptr || AsCallOf<GpuAttentionCall>(consumer) != nullptr) &&
         Cost(element) <= kMostHookCost;
}

}  // namespace

void FuseIntoKernels(Graph& graph) { FuseProducersWhere(graph, Pays); }

}  // namespace limber
