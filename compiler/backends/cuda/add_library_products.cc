#include "compiler/backends/cuda/calls.h"
#include "compiler/backends/cuda/library_calls.h"
#include "compiler/backends/cuda/passes.h"
#include "compiler/passes/editing.h"

namespace limber {
namespace {

// cuBLASLt's sums for each product. Integers go by slices of the depth, whose sums are exact.
Values LibrarySums(Builder& op, const primitive::Call& joined) {
  const auto call = ArgumentsOf<GpuProductsCall>(joined);
  auto if_needed = [&](Dim size) { return Select(call.HasFewRows(), 0, size); };
  const Dim depth = call.left.domain[2];
  const Dim length = call.sums_integers ? Min(depth, kExactDepth) : depth;
  const Dim slices = CeilDivide(depth, length);
  auto factor = [&](const Shape& shape, int depth_axis,
                    absl::FunctionRef<Expr(Expr, Expr)> element) {
    const Index at = LoopIndex(shape);
    const Expr k = at[0] * length + at[depth_axis];
    return op.Materialize(shape,
                          Cast(call.factor_type, If(k < depth, element(k, at[3 - depth_axis]), 0)));
  };

  const Value left =
      factor({slices, if_needed(call.left.domain[1]), length}, 2, [&](Expr k, Expr row) {
        return ElementAt(call.left.element, call.left.domain, {0, row, k});
      });
  Values sums;
  for (const GpuProductsCall::Product& product : GpuProductsCall::ProductsOf(joined)) {
    Value right = product.floats.tensor();
    const bool is_ready = right && right.dtype() == call.factor_type;
    if (!is_ready) {
      right = factor({slices, length, if_needed(product.columns())}, 1,
                     [&](Expr k, Expr column) { return product.WeightAt(k, column); });
    }
    sums.push_back(CallCublas(op, {.left = left,
                                   .right = right,
                                   .right_is_transposed = is_ready,
                                   .allows_tf32 = call.allows_tf32}));
  }
  return sums;
}

}  // namespace

void AddLibraryProducts(Graph& graph) {
  ForEachPosition(graph.body, [](Block& block, NodePosition node) {
    const primitive::Call* call = AsCallOf<GpuProductsCall>(*node);
    if (call == nullptr || ArgumentsOf<GpuProductsCall>(*call).HasFewRows().proved()) return;
    Builder op(block, node);
    const Values sums = LibrarySums(op, *call);
    auto next = sums.begin();
    for (primitive::Call::Argument& argument : node->As<primitive::Call>()->arguments) {
      if (argument.name == "product_library_sums") argument.value = *next++;
    }
  });
}

}  // namespace limber
