#include "compiler/backends/cuda/lower_products.h"

#include <algorithm>

#include "base/status_macros.h"
#include "compiler/backends/attention_call.h"
#include "compiler/backends/cuda/kernels.h"
#include "compiler/backends/cuda/library_calls.h"
#include "compiler/backends/planar_convolution.h"
#include "compiler/codegen/legalize.h"
#include "compiler/ir/rewrite.h"

namespace limber {
namespace {

using composite::Factor;
using enum DType;

// This many products of two levels of bytes sum to less than 2^24, so exactly in float32.
constexpr int64_t kExactDepth = 256;
constexpr int64_t kMaxExactSlices = 128;

// The type in which these two are multiplied, which is their own if that has 16 bits.
DType FactorType(DType a, DType b, Precision precision) {
  if (IsHalf(a) && b == a) return a;
  if (precision == Precision::kFloat16) return kFloat16;
  return precision == Precision::kBFloat16 ? kBFloat16 : kFloat32;
}

absl::Status CheckSumsAreFloat32(const Factor& factor) {
  if (factor.scale || ComputeType(factor.dtype()) == kFloat32) return absl::OkStatus();
  return Decline("NVIDIA's libraries are not used for ", factor.dtype());
}

// Gives [batches, rows, columns], which is undefined if the depth is 0.
Value CallCublas(Builder& op, const Factor& left, const Factor& right, Precision precision,
                 bool is_transposed) {
  const DType dtype = FactorType(left.dtype(), right.dtype(), precision);
  const Axes order = is_transposed ? Axes{0, 2, 1} : Axes{0, 1, 2};
  const Factor stored = Rearranged(op, right, right.values.shape().Pick(order),
                                   [&](const Index& at) { return at.Pick(order); });
  const Dim depth = left.values.dim(2);
  const Shape sizes = left.values.shape().With(2, right.values.dim(2));
  const CublasCall call = {
      .sizes = {.dtype = static_cast<int>(dtype),
                .allows_tf32 = int{precision == Precision::kTf32 && dtype == kFloat32},
                .batches = sizes[0],
                .rows = sizes[1],
                .columns = sizes[2],
                .depth = depth,
                .b_is_transposed = int{is_transposed},
                .a = DenseMatrices(Dequantized(op, left, dtype)),
                .b = DenseMatrices(Dequantized(op, stored, dtype))},
      .epilogue = StoringHook(sizes)};
  CallRoutine(op, std::string(kCublas), call, Flops(sizes.Then({depth})), {call.epilogue.target},
              Device::kCuda);
  return call.epilogue.target;
}

// cuBLASLt reads the right factor either way round, so that need not be copied.
bool LiesTransposed(Value right) {
  const Dim k = LoopVariables(right.shape())[1];
  return std::ranges::any_of(Loads(*ElementOf(right)), [&](Expr load) {
    return !load.operands().empty() && load.operands().back().DependsOn(k);
  });
}

// As float32 products, a slice of the depth at a time, which is much faster than an integer loop.
Lowered LowerByteMatMul(Builder& op, const composite::MatMul& matmul, Value result) {
  const int64_t depth = matmul.left.values.dim(2).constant().value_or(0);
  if (depth == 0 || depth > kExactDepth * kMaxExactSlices)
    return Decline("the depth of its integer sums is not fixed, or is over ",
                   kExactDepth * kMaxExactSlices);
  Values parts;
  for (int64_t start = 0; start < depth; start += kExactDepth) {
    auto slice = [&](const Factor& factor, int axis) {
      return Rearranged(op, factor,
                        factor.values.shape().With(axis, std::min(kExactDepth, depth - start)),
                        [&](const Index& at) { return at.With(axis, at[axis] + start); });
    };
    const Factor left = slice(matmul.left, 2);
    parts.push_back(CallCublas(op, left, slice(matmul.right, 1), Precision::kFloat32,
                               LiesTransposed(matmul.right.values)));
  }
  return Values{Ungrouped(op, result, {matmul.batch_axes, matmul.row_axes, matmul.column_axes},
                          [&](const Index& at) {
                            Expr total = 0;
                            for (Value part : parts) total = total + Cast(kInt32, part[at]);
                            return total;
                          })};
}

// cuDNN pads both ends alike. Where that gives another size, the images get their padding now.
void MakePaddingEven(Builder& op, Value& images, int position, ConvolutionAxisOf<Symbolic>& axis) {
  const Dim span = (axis.kernel - 1) * axis.dilation + 1;
  if ((axis.padding >= 0).proved() &&
      axis.output == (axis.input + 2 * axis.padding - span) / axis.stride + 1)
    return;
  const Shape padded =
      images.shape().With(position, Max((axis.output - 1) * axis.stride + span, 0));
  const Index at = LoopIndex(padded);
  const Expr source = at[position] - axis.padding;
  images = op.Materialize(
      padded, If(source >= 0 && source < axis.input, images[at.With(position, source)], 0));
  axis.input = padded[position];
  axis.padding = 0;
}

DType TypeBeforeWidening(Value matrices) {
  const Expr element = *ElementOf(matrices);
  return element.op() == Op::kCast ? element.operand(0).dtype() : element.dtype();
}

}  // namespace

Lowered LowerOnGpu(Builder& op, const composite::MatMul& matmul, Value result,
                   Precision precision) {
  LIMBER_RETURN_IF_ERROR(CheckWorthARoutine(matmul));
  if (matmul.left.gives_integers() && IsByte(matmul.left.dtype()) && IsByte(matmul.right.dtype()))
    return LowerByteMatMul(op, matmul, result);
  LIMBER_RETURN_IF_ERROR(CheckSumsAreFloat32(matmul.left));
  const Value sums =
      CallCublas(op, matmul.left, matmul.right, precision, LiesTransposed(matmul.right.values));
  return Values{
      Ungrouped(op, result, {matmul.batch_axes, matmul.row_axes, matmul.column_axes},
                [&](const Index& at) { return If(matmul.left.values.dim(2) > 0, sums[at], 0); })};
}

Lowered LowerOnGpu(Builder& op, const composite::Convolution& convolution, Value result,
                   Precision precision) {
  LIMBER_RETURN_IF_ERROR(CheckSumsAreFloat32(convolution.input));
  LIMBER_ASSIGN_OR_RETURN(PlanarConvolution planar, MakePlanar(op, convolution, result));
  const DType dtype = FactorType(planar.images.dtype(), planar.filters.dtype(), precision);
  Value images = Dequantized(op, planar.images, dtype);
  MakePaddingEven(op, images, 1, planar.height);
  MakePaddingEven(op, images, 2, planar.width);
  const Value sums(Type{dtype, planar.sums()});
  const CudnnCall call = {.sizes = {.dtype = static_cast<int>(dtype),
                                    .allows_tf32 = int{precision == Precision::kTf32},
                                    .batches = images.dim(0),
                                    .height = planar.height,
                                    .width = planar.width,
                                    .groups = planar.groups,
                                    .in_channels = planar.in_channels,
                                    .out_channels = planar.out_channels},
                          .images = images,
                          .filters = Dequantized(op, planar.filters, dtype),
                          .result = sums};
  CallRoutine(op, std::string(kCudnn), call, planar.flops(), {sums}, Device::kCuda);
  return Values{FromPlanar(op, result, [&](const Index& at) { return sums[planar.InSums(at)]; })};
}

Lowered LowerOnGpu(Builder& op, const composite::Attention& attention, Value result,
                   Precision precision) {
  const AttentionPlan plan = PlanAttention(attention, result);
  for (Dim depth : {plan.arguments.key_depth, plan.arguments.value_depth}) {
    if (depth.constant() < 1 || depth.constant() > kMaxGpuHeadDepth)
      return Decline("the depth of a head is ", depth, ", and not from 1 to ", kMaxGpuHeadDepth);
  }
  if (Legalize(plan.arguments.score.element).Contains(Op::kMath))
    return Decline("its scores need the C library");
  const GpuAttentionCall call = {plan.arguments,
                                 FactorType(TypeBeforeWidening(attention.query),
                                            TypeBeforeWidening(attention.value), precision)};
  CallRoutine(op, "attention", call, plan.flops, {plan.arguments.out.buffer}, Device::kCuda);
  return Values{AttentionResult(op, attention, plan, result)};
}

}  // namespace limber
