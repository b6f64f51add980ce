#include "base/status_macros.h"
#include "compiler/backends/cuda/calls.h"
#include "compiler/backends/cuda/library_calls.h"
#include "compiler/backends/cuda/lower.h"
#include "compiler/backends/planar_convolution.h"

namespace limber {
namespace {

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

}  // namespace

Lowered LowerGpuConvolution(Builder& op, const composite::Convolution& convolution, Value result,
                            Precision precision) {
  LIMBER_RETURN_IF_ERROR(CheckSumsAreFloat32(convolution.input));
  LIMBER_ASSIGN_OR_RETURN(PlanarConvolution planar, MakePlanar(op, convolution, result));
  // cuDNN rounds its results to its factors' type. TF32 has float16's digits and float32 results.
  const DType dtype =
      FactorType(planar.images.dtype(), planar.filters.dtype(), Precision::kFloat32);
  Value images = Dequantized(op, planar.images, dtype);
  MakePaddingEven(op, images, 1, planar.height);
  MakePaddingEven(op, images, 2, planar.width);
  const Value sums(Type{dtype, planar.sums()});
  const CudnnCall call = {.sizes = {.dtype = static_cast<int>(dtype),
                                    .allows_tf32 = int{precision != Precision::kFloat32},
                                    .batches = images.dim(0),
                                    .height = planar.height,
                                    .width = planar.width,
                                    .groups = planar.groups,
                                    .in_channels = planar.in_channels,
                                    .out_channels = planar.out_channels},
                          .images = images,
                          .filters = Dequantized(op, planar.filters, dtype),
                          .result = sums};
  CallGpuKernel(op, call, planar.flops(), {sums});
  return Values{FromPlanar(op, result, [&](const Index& at) { return sums[planar.InSums(at)]; })};
}

}  // namespace limber
