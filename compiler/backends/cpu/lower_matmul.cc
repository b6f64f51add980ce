#include "compiler/backends/cpu/lower_matmul.h"

#include <functional>

#include "base/status_macros.h"
#include "compiler/backends/cpu/tiled_product.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

using composite::Factor;

Expr CallWide(Builder& op, const composite::MatMul& matmul, const Shape& sizes) {
  const Dim depth = matmul.left.values.dim(2);
  const Value out(Type{DType::kFloat64, sizes});
  CallRoutine(op, "wide_matmul",
              cpu::WideMatMulCall<Symbolic>{.batches = sizes[0],
                                            .rows = sizes[1],
                                            .depth = depth,
                                            .columns = sizes[2],
                                            .a = DenseMatrices(matmul.left.values),
                                            .b = DenseMatrices(matmul.right.values),
                                            .out = out},
              Flops(sizes.Then({depth})), {out});
  return out[LoopIndex(sizes)];
}

}  // namespace

MatMulLowering::MatMulLowering(Graph& graph, Precision precision)
    : precision_(precision),
      is_decoder_(IsDecoder(graph)),
      siblings_(graph, [&](const composite::MatMul& matmul) {
        return precision == Precision::kBFloat16 && IsWorthRounding(matmul.right);
      }) {}

Lowered MatMulLowering::Lower(Builder& op, const composite::MatMul& matmul, Value result) {
  const bool is_wide =
      matmul.left.dtype() == DType::kFloat64 && matmul.right.dtype() == DType::kFloat64;
  if (!is_wide) LIMBER_RETURN_IF_ERROR(CheckTypes(matmul.left, matmul.right));
  LIMBER_RETURN_IF_ERROR(CheckWorthARoutine(matmul));
  if (!matmul.right.is_constant && matmul.left.values.dim(1) == 1)
    return Decline("it has one row, and no constant to pack");
  const Shape sizes = matmul.left.values.shape().With(2, matmul.right.values.dim(2));
  const Expr element = [&] {
    if (is_wide) return CallWide(op, matmul, sizes);
    const bool has_blocks = BlockWeights::CanHold(matmul.right) || RoundsToBlocks(matmul.right);
    return has_blocks ? CallBlocks(op, matmul, sizes) : CallTiles(op, matmul, sizes);
  }();
  return Values{Ungrouped(op, result, {matmul.batch_axes, matmul.row_axes, matmul.column_axes},
                          [&](const Index& at) { return ElementAt(element, sizes, at); })};
}

Value MatMulLowering::WeightsOfFamily(Builder& op, const composite::MatMul& matmul) {
  const std::optional<Siblings::Member> own = siblings_.Take(matmul);
  if (!own) return {};
  Value& weights = own->family->shared;
  if (!weights) weights = own->family->Joined(op);
  return weights;
}

// A scale for each row and column is faster for many rows. But a decoder has few, and a few huge
// features would leave its others no levels.
bool MatMulLowering::RoundsToBlocks(const Factor& weights) const {
  const bool is_wanted =
      precision_ == Precision::kInt4 || (precision_ != Precision::kFloat32 && is_decoder_);
  return is_wanted && IsFloat(weights.dtype()) && IsWorthRounding(weights) &&
         BlockWeights::CanHoldShape(weights.values.shape());
}

Expr MatMulLowering::CallTiles(Builder& op, const composite::MatMul& matmul, const Shape& sizes) {
  const Dim depth = matmul.left.values.dim(2);
  const Factor right = matmul.right.block == 0
                           ? matmul.right
                           : Factor{.values = Dequantized(op, matmul.right), .is_constant = true};
  const TiledProduct product(op, matmul.left, right,
                             {.precision = precision_,
                              .run_length = depth,
                              .first_shared_axis = 2,
                              .has_pair_tile = true,
                              .family = WeightsOfFamily(op, matmul)});

  const DType dtype = product.right().dtype();
  const bool is_rounded = dtype != right.dtype() && !IsByte(right.dtype());
  const Value panels = product.Panels(op);
  if (right.is_constant && !is_rounded)
    tables_.AddExact(right.values, [=](DType own, Expr k, Expr column) {
      return FromPanels(panels, own, k, column);
    });
  const cpu::MatMulCall<Symbolic> call = {
      .batches = sizes[0],
      .rows = sizes[1],
      .depth = product.padded_run_length(),
      .a = DenseMatrices(product.PaddedLeft(op)),
      .products = 1,
      .product = {.columns = sizes[2],
                  .packed_b = panels,
                  .epilogue = StoringHook(sizes, product.sum_type()),
                  .zero_points = product.ZeroPoints(op),
                  .balance = product.Balance(op, panels)}};
  const Value totals = product.RunTotals(op);
  const Value sums = call.product.epilogue.target;
  CallRoutine(op, product.NameOf("matmul"), call, Flops(sizes.Then({depth})), {sums});
  const Index at = LoopIndex(sizes);
  return product.Finish(sums[at], at, at, [&] { return totals[at]; });
}

Expr MatMulLowering::CallBlocks(Builder& op, const composite::MatMul& matmul, const Shape& sizes) {
  const Dim depth = matmul.left.values.dim(2);
  const BlockWeights weights = BlocksOf(op, matmul);
  const cpu::BlockMatMulCall<Symbolic> call = {
      .rows = sizes[1],
      .depth = depth,
      .a = DenseMatrices(Dequantized(op, matmul.left)),
      .products = 1,
      .product = weights.Product(sizes[2], StoringHook(sizes))};
  const Value sums = call.product.epilogue.target;
  CallRoutine(op, weights.routine(), call, Flops(sizes.Then({depth})), {sums});
  return sums[LoopIndex(sizes)];
}

BlockWeights MatMulLowering::BlocksOf(Builder& op, const composite::MatMul& matmul) {
  const Factor& right = matmul.right;
  if (BlockWeights::CanHold(right)) {
    const BlockWeights weights =
        BlockWeights::Of(op, right, matmul.allows_bytes || IsInteger(precision_));
    tables_.AddExact(right.values, std::bind_front(&BlockWeights::ValueAt, weights));
    return weights;
  }
  const BlockWeights weights = BlockWeights::Rounding(op, right.values, BitsOf(precision_));
  tables_.AddRounded(right.values, weights);
  return weights;
}

}  // namespace limber
