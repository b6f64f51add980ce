#include "base/status_macros.h"
#include "compiler/backends/cpu/lower.h"
#include "compiler/backends/cpu/tiled_product.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/editing.h"

namespace limber {

Lowered MatMulLowering::Lower(Builder& op, const composite::MatMul& matmul, Value result) {
  LIMBER_RETURN_IF_ERROR(CheckTypes(matmul.left, matmul.right));
  LIMBER_RETURN_IF_ERROR(CheckWorthARoutine(matmul));
  const Dim depth = matmul.left.values.dim(2);
  const Shape sizes = matmul.left.values.shape().With(2, matmul.right.values.dim(2));
  const TiledProduct product(op, matmul.left, matmul.right,
                             {.precision = precision_,
                              .run_length = depth,
                              .first_shared_axis = 2,
                              .has_pair_tile = true});

  const Value shared = PackForAll(matmul.right.values, product, op.origin());
  const cpu::MatMulCall<Symbolic> call = {.batches = sizes[0],
                                          .rows = sizes[1],
                                          .columns = sizes[2],
                                          .depth = product.padded_run_length(),
                                          .a = DenseMatrices(product.PaddedLeft(op)),
                                          .packed_b = shared ? shared : product.Panels(op),
                                          .epilogue = StoringHook(sizes, product.sum_type()),
                                          .zero_points = product.ZeroPoints(op)};
  const Value totals = product.RunTotals(op);
  const Value sums = call.epilogue.target;
  CallRoutine(op, product.NameOf("matmul"), call, Flops(sizes.Then({depth})), {sums});
  return Values{Ungrouped(op, result, {matmul.batch_axes, matmul.row_axes, matmul.column_axes},
                          [&](const Index& at) {
                            return product.Finish(sums[at], at, at, [&] { return totals[at]; });
                          })};
}

Value MatMulLowering::PackForAll(Value right, const TiledProduct& product, Origin origin) {
  const DType dtype = product.right().dtype();
  const bool is_rounded = dtype != right.dtype() && !IsByte(right.dtype());
  if (is_rounded || !product.right().is_constant) return {};
  const Shape& shape = right.shape();
  const Expr element = *ElementOf(right);
  if (element.op() != Op::kLoad || !element.tensor().is_constant() || shape[0] != 1) return {};
  for (const Axes& order : {Axes{1, 2}, Axes{2, 1}}) {
    if (IndexOf(element) != LoopIndex(shape).Pick(order) ||
        element.tensor().shape() != shape.Pick(order))
      continue;
    // At the very start, where every reader of the matrix can see them.
    Builder start(graph_.body, graph_.body.nodes.begin());
    start.set_origin(origin);
    const Value matrix = start.Materialize(shape, WithSignOf(dtype, element));
    const Value panels = PackPanels(start, matrix, product.left().dtype());
    packed_.try_emplace(element.tensor(), PackedMatrix{panels, order[0] == 2 ? 0 : 1});
    return panels;
  }
  return {};
}

void MatMulLowering::ReadPanels() {
  if (packed_.empty()) return;
  const ComputableValues computable(graph_);
  ForEachNode(graph_.body, [&](Node& node) {
    if (!node.As<primitive::Generate>() || computable.Contains(node.result())) return;
    ForEachExpr(node, [&](Expr& expr) {
      if (expr.Contains(Op::kReduce)) return;
      expr =
          Rewrite(expr, [&](Expr part) { return part.op() == Op::kLoad ? Repacked(part) : part; });
    });
  });
}

Expr MatMulLowering::Repacked(Expr load) const {
  const auto found = packed_.find(load.tensor());
  if (found == packed_.end()) return load;
  const auto [panels, column_axis] = found->second;
  return FromPanels(panels, load.dtype(), load.operand(1 - column_axis), load.operand(column_axis));
}

}  // namespace limber
