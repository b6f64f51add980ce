#include "compiler/backends/cuda/lower_matmul.h"

#include <algorithm>
#include <functional>

#include "base/status_macros.h"
#include "compiler/backends/cuda/library_calls.h"
#include "compiler/backends/cuda/lower.h"
#include "compiler/backends/rounding.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

using composite::Factor;
using enum DType;

constexpr int64_t kMaxExactSlices = 128;

// cuBLASLt reads the right factor either way round, so that need not be copied.
bool LiesTransposed(Value right) {
  return LoadsAlongRows(*ElementOf(right), LoopVariables(right.shape())[1]);
}

Factor Transposed(Builder& op, const Factor& right) {
  const Axes order = {0, 2, 1};
  return Rearranged(op, right, right.values.shape().Pick(order),
                    [&](const Index& at) { return at.Pick(order); });
}

Value Multiply(Builder& op, const Factor& left, const Factor& right, Precision precision,
               bool is_transposed) {
  const DType dtype = FactorType(left.dtype(), right.dtype(), precision);
  return CallCublas(op,
                    {.left = Dequantized(op, left, dtype),
                     .right = Dequantized(op, is_transposed ? Transposed(op, right) : right, dtype),
                     .right_is_transposed = is_transposed,
                     .allows_tf32 = precision == Precision::kTf32});
}

bool MultipliesBytes(const composite::MatMul& matmul) {
  return matmul.left.gives_integers() && IsByte(matmul.left.dtype()) &&
         IsByte(matmul.right.dtype());
}

// As float32 products, a slice of the depth at a time, which is much faster than an integer loop.
Expr MultiplyBytes(Builder& op, const composite::MatMul& matmul, const Shape& sizes) {
  const int64_t depth = matmul.left.values.dim(2).constant_term();
  Expr total = 0;
  for (int64_t start = 0; start < depth; start += kExactDepth) {
    auto slice = [&](const Factor& factor, int axis) {
      return Rearranged(op, factor,
                        factor.values.shape().With(axis, std::min(kExactDepth, depth - start)),
                        [&](const Index& at) { return at.With(axis, at[axis] + start); });
    };
    const Factor left = slice(matmul.left, 2);
    const Value sums = Multiply(op, left, slice(matmul.right, 1), Precision::kFloat32,
                                LiesTransposed(matmul.right.values));
    total = total + Cast(kInt32, sums[LoopIndex(sizes)]);
  }
  return total;
}

absl::Status CheckTypes(const composite::MatMul& matmul) {
  if (!MultipliesBytes(matmul)) return CheckSumsAreFloat32(matmul.left);
  const int64_t depth = matmul.left.values.dim(2).constant().value_or(0);
  if (depth > 0 && depth <= kExactDepth * kMaxExactSlices) return absl::OkStatus();
  return Decline("the depth of its integer sums is not fixed, or is over ",
                 kExactDepth * kMaxExactSlices);
}

bool IsRounded(const Factor& weights, Precision precision) {
  const Shape& shape = weights.values.shape();
  return IsInteger(precision) && IsFloat(weights.dtype()) &&
         (Min(shape[1], shape[2]) >= kLeastRoundedExtent).proved();
}

bool IsHeldInBlocks(const Factor& weights) {
  return !IsFloat(weights.dtype()) && Info(weights.dtype()).bits <= 8 &&
         weights.block % cpu::kBlockLength == 0;
}

}  // namespace

GpuMatMulLowering::GpuMatMulLowering(Graph& graph, Precision precision)
    : precision_(precision),
      is_decoder_(IsDecoder(graph)),
      siblings_(graph,
                [&](const composite::MatMul& matmul) { return !SuitsProductsKernel(matmul); }) {}

bool GpuMatMulLowering::SuitsProductsKernel(const composite::MatMul& matmul) const {
  const Factor& right = matmul.right;
  const Shape& shape = right.values.shape();
  return right.is_constant && shape[1].constant() > 0 && shape[2].constant() > 0 &&
         BlockWeights::CanHoldShape(shape) &&
         (is_decoder_ || IsRounded(right, precision_) || BlockWeights::CanHold(right));
}

Lowered GpuMatMulLowering::Lower(Builder& op, const composite::MatMul& matmul, Value result) {
  LIMBER_RETURN_IF_ERROR(CheckWorthARoutine(matmul));
  LIMBER_RETURN_IF_ERROR(CheckTypes(matmul));
  const Shape sizes = matmul.left.values.shape().With(2, matmul.right.values.dim(2));
  const Expr element = [&] {
    if (SuitsProductsKernel(matmul)) return CallProductsKernel(op, matmul, sizes);
    if (MultipliesBytes(matmul)) return MultiplyBytes(op, matmul, sizes);
    if (const auto own = siblings_.Take(matmul)) return CallWithSiblings(op, matmul, *own, sizes);
    const Value sums =
        Multiply(op, matmul.left, matmul.right, precision_, LiesTransposed(matmul.right.values));
    return If(matmul.left.values.dim(2) > 0, sums[LoopIndex(sizes)], 0);
  }();
  return Values{Ungrouped(op, result, {matmul.batch_axes, matmul.row_axes, matmul.column_axes},
                          [&](const Index& at) { return ElementAt(element, sizes, at); })};
}

Expr GpuMatMulLowering::CallWithSiblings(Builder& op, const composite::MatMul& matmul,
                                         const Siblings::Member& own, const Shape& sizes) {
  Value& sums = own.family->shared;
  if (!sums) {
    sums = Multiply(op, matmul.left, {.values = own.family->Joined(op)}, precision_,
                    /*is_transposed=*/false);
  }
  const Index at = LoopIndex(sizes);
  return sums[at.With(2, at[2] + own.first_column)];
}

Expr GpuMatMulLowering::CallProductsKernel(Builder& op, const composite::MatMul& matmul,
                                           const Shape& sizes) {
  const Factor& right = matmul.right;
  const bool sums_integers = MultipliesBytes(matmul);
  const Value left = Dequantized(op, matmul.left);
  GpuProductsCall call = {
      .left = ReadingHook(left),
      .has_blocks = IsHeldInBlocks(right) || IsRounded(right, precision_),
      .sums_integers = sums_integers,
      .factor_type = FactorType(matmul.left.dtype(), right.dtype(), precision_),
      .allows_tf32 = precision_ == Precision::kTf32 && !sums_integers,
      .products = 1,
      .product = {.epilogue = StoringHook(sizes, sums_integers ? kInt32 : kFloat32)}};
  if (call.has_blocks) {
    call.product.blocks = BlocksOf(op, right);
    // A model of 16 bits is multiplied in those, whatever its weights have been rounded to.
    const DType wide = IsInteger(precision_) ? kBFloat16 : call.factor_type;
    call.factor_type = IsHalf(matmul.left.dtype()) ? matmul.left.dtype() : wide;
    if (sums_integers) call.factor_type = kFloat32;
  } else {
    const DType stored = IsHalf(right.dtype()) ? right.dtype() : call.factor_type;
    call.product.floats = Dequantized(op, Transposed(op, right), stored);
  }
  const Value sums = call.product.epilogue.target;
  CallGpuKernel(op, call, Flops(sizes.Then({left.dim(2)})), {sums});
  return sums[LoopIndex(sizes)];
}

BlockWeights::Parts GpuMatMulLowering::BlocksOf(Builder& op, const Factor& weights) {
  if (IsHeldInBlocks(weights)) {
    const BlockWeights blocks = BlockWeights::Of(op, weights, /*rounds_rows=*/false);
    tables_.AddExact(weights.values, std::bind_front(&BlockWeights::ValueAt, blocks));
    return blocks.parts();
  }
  const BlockWeights blocks = BlockWeights::Rounding(op, weights.values, BitsOf(precision_));
  tables_.AddRounded(weights.values, blocks);
  return blocks.parts();
}

}  // namespace limber
