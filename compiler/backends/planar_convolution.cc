#include "compiler/backends/planar_convolution.h"

#include "compiler/backends/lowering.h"

namespace limber {
namespace {

using composite::Factor;
using Axis = ConvolutionAxisOf<Symbolic>;

// A line is an image of height 1.
Factor FromLinesOrImages(Builder& op, const Factor& x) {
  const Shape& shape = x.values.shape();
  const bool is_line = shape.rank() == 3;
  return Rearranged(
      op, x, {shape[0], is_line ? 1 : shape[2], shape[-1], shape[1]},
      [&](const Index& at) { return at.Pick(is_line ? Axes{0, 3, 2} : Axes{0, 3, 1, 2}); });
}

// Each slice of the result is made from one image, whose channels are those of all its taps'
// slices.
Factor FromVolumes(Builder& op, const Factor& x, const Axis& depth) {
  const Shape& volumes = x.values.shape();
  const Shape images = {volumes[0], depth.output};
  const Shape channels = {depth.kernel, volumes[1]};
  const Shape shape = {Product(images), volumes[3], volumes[4], Product(channels)};
  const Index at = LoopIndex(shape);
  const Index image = Unflatten(at[0], images);
  const Index channel = Unflatten(at[3], channels);
  const Expr slice = image[1] * depth.stride + channel[0] * depth.dilation - depth.padding;
  const Index source = {image[0], channel[1], slice, at[1], at[2]};
  Factor planar = Rearranged(op, x, shape, [&](const Index&) { return source; });
  planar.values = op.Materialize(shape, If(slice >= 0 && slice < depth.input, x.values[source],
                                           x.zero_point ? x.zero_point[source] : Expr(0)));
  return planar;
}

}  // namespace

absl::StatusOr<PlanarConvolution> MakePlanar(Builder& op, const composite::Convolution& convolution,
                                             Value result) {
  const Shape& filters = convolution.filters.values.shape();
  const int rank = filters.rank() - 2;
  if (rank < 1 || rank > (convolution.groups == 1 ? 3 : 2))
    return Decline("it has ", rank, " spatial axes and ", convolution.groups, " groups");
  auto axis = [&](int i) -> Axis {
    if (i < 0) return {.input = 1, .output = 1, .kernel = 1, .stride = 1, .dilation = 1};
    return {.input = convolution.input.values.dim(2 + i),
            .output = result.dim(1 + i),
            .kernel = filters[2 + i],
            .stride = convolution.strides[i],
            .dilation = convolution.dilations[i],
            .padding = convolution.padding[i]};
  };
  const bool is_volume = rank == 3;
  // The axes of a filter, as a window's elements lie in memory.
  const Axes order = is_volume ? Axes{3, 4, 2, 1} : AxisRange(2, filters.rank()).Then({1});
  const Shape window = filters.Pick(order);
  auto in_filters = [&](const Index& at) {
    return Unflatten(at[1], window)
        .Inserting(0, at[0])
        .Pick(InversePermutation(order.Inserting(0, 0)));
  };
  return PlanarConvolution{
      .images = is_volume ? FromVolumes(op, convolution.input, axis(0))
                          : FromLinesOrImages(op, convolution.input),
      .filters = Rearranged(op, convolution.filters, {filters[0], Product(window)}, in_filters),
      .height = axis(rank - 2),
      .width = axis(rank - 1),
      .groups = convolution.groups,
      .in_channels = is_volume ? filters[1] * filters[2] : filters[1],
      .out_channels = filters[0] / convolution.groups};
}

Value FromPlanar(Builder& op, Value result, Builder::Element element) {
  const int64_t rank = result.rank();
  const int64_t image_rank = rank == 5 ? 2 : 1;
  return Ungrouped(
      op, result,
      {AxisRange(0, image_rank), AxisRange(image_rank, rank - 2), {rank - 2}, {rank - 1}}, element);
}

}  // namespace limber
