#include <ranges>

#include "compiler/import/torch/layout.h"
#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/interpolation.h"
#include "compiler/ops/resize.h"
#include "compiler/ops/sampling.h"
#include "compiler/ops/window.h"

namespace limber::torch_import {
namespace {

using Coordinates = ResizeOptions::Coordinates;

// A scale that is given decides where pixels lie, even if the size was rounded.
std::vector<ResizeAxis> AxesToResize(Builder& op, AtenNode& node) {
  const Value x = node.self();
  const int rank = SpatialShape(x).rank();
  const PerAxis<std::string_view> scale_names = {"scales_d", "scales_h",
                                                 rank == 1 ? "scales" : "scales_w"};
  std::vector<ResizeAxis> axes;
  for (int i = -rank; i < 0; ++i) {
    const int axis = x.rank() + i;
    if (node.Has("output_size")) {
      axes.push_back(ResizeTo(op, x, axis, node.Sizes(op, "output_size")[i]));
      if (node.Float(scale_names[i], 0) <= 0) continue;
      axes.back().stretched = Cast(DType::kFloat64, node.Number(scale_names[i]));
      axes.back().original = Cast(DType::kFloat64, 1);
    } else {
      const PerAxis<Operand> scales =
          node.Get("scale_factors").items.value_or(std::vector<Operand>());
      axes.push_back(ResizeBy(op, x, axis, Cast(DType::kFloat64, scales[i].number.value_or(0))));
    }
  }
  return axes;
}

// PyTorch has two kernels for nearest resizing, which round in ways of their own, and so now and
// then pick other pixels than each other or than exact arithmetic. This is whether it takes the one
// for channels-last images, which also serves small ones.
Condition TakesChannelsLastKernel(AtenNode& node, const std::vector<ResizeAxis>& axes) {
  constexpr int64_t kLeastChannels = 4;
  constexpr int64_t kSmallImageSides = 128;
  const Value x = node.self();
  if (axes.size() == 1) return Condition(false);
  const Condition is_small =
      axes.size() == 2 ? axes[0].size + axes[1].size <= kSmallImageSides : Condition(false);
  return is_small || (Condition(IsChannelsLast(node.self_record())) && x.dim(1) >= kLeastChannels);
}

Expr PixelForChannelsLast(Value x, const ResizeAxis& axis, Expr at, bool is_exact) {
  const Expr step = Cast(DType::kFloat32, axis.original / axis.stretched);
  if (is_exact) return (Cast(DType::kFloat32, at) + 0.5) * step;
  const Dim size = x.dim(axis.axis);
  return Cast(DType::kFloat32, at) *
         Select(Eq(axis.size, size), 1, Select(Eq(axis.size, 2 * size), 0.5, step));
}

Expr PixelForAnyLayout(Value x, const ResizeAxis& axis, Expr at, bool is_exact) {
  const DType real = x.dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  const Expr step = Cast(real, axis.original / axis.stretched);
  const Expr position = Cast(real, at);
  return Cast(DType::kFloat32,
              is_exact ? Max(MultiplyAdd(step, position + 0.5, -0.5), 0) + 0.5 : position * step);
}

Adapter Nearest(bool is_exact) {
  return [=](Builder& op, AtenNode& node) {
    const Value x = node.self();
    Shape shape = x.shape();
    Values tables;
    const std::vector<ResizeAxis> axes = AxesToResize(op, node);
    const Condition is_channels_last = TakesChannelsLastKernel(node, axes);
    for (const ResizeAxis& axis : axes) {
      const Dim size = x.dim(axis.axis);
      op.Require(size > 0 && size <= INT32_MAX, "cannot resize axis ", axis.axis, " of ",
                 x.shape());
      shape[axis.axis] = axis.size;
      tables.push_back(op.Generate(DType::kInt32, {axis.size}, [&](const Index& at) {
        const Expr pixel = Select(is_channels_last, PixelForChannelsLast(x, axis, at[0], is_exact),
                                  PixelForAnyLayout(x, axis, at[0], is_exact));
        return ClampedIndex(Floor(pixel), size);
      }));
    }
    op.RequireValidShape(shape);
    return op.Generate(x.dtype(), shape, [&](Index at) {
      for (int axis = 2; axis < at.rank(); ++axis) at[axis] = tables[axis - 2][{at[axis]}];
      return x[at];
    });
  };
}

Adapter Blending(Interpolation interpolation, bool antialias = false) {
  return [=](Builder& op, AtenNode& node) {
    const bool aligns = node.Flag("align_corners");
    std::vector<ResizeAxis> axes = AxesToResize(op, node);
    for (ResizeAxis& axis : axes) {
      if (aligns) axis = ResizeTo(op, node.self(), axis.axis, axis.size);
      // An axis that keeps its size is copied, whatever its scale.
      if (interpolation == Interpolation::kLinear || antialias ||
          node.self().dtype() == DType::kUInt8) {
        axis.stretched =
            Select(Eq(axis.size, node.self().dim(axis.axis)), axis.original, axis.stretched);
      }
    }
    Expect(!aligns || !antialias, "antialiasing with align_corners is not supported");
    const ResizeOptions options = {
        .interpolation = interpolation,
        .coordinates = aligns ? Coordinates::kAlignCorners : Coordinates::kHalfPixel,
        .cubic_slope = antialias ? -0.5 : -0.75,
        .antialias = antialias,
        .exclude_outside = antialias,
        .fixed_point = node.self().dtype() == DType::kUInt8 && axes.size() == 2};
    Value x = node.self();
    if (x.dtype() != DType::kUInt8) return Resize(op, x, axes, options);
    // Bytes are rounded and clamped after each axis, from the last.
    for (const ResizeAxis& axis : axes | std::views::reverse) x = Resize(op, x, {axis}, options);
    return x;
  };
}

Outputs AdaptGridSample(Builder& op, AtenNode& node) {
  using enum Interpolation;
  const PerAxis<Interpolation> modes = {kLinear, kNearest, kCubic};
  const PerAxis<GridPadding> paddings = {GridPadding::kZeros, GridPadding::kBorder,
                                         GridPadding::kReflection};
  return GridSample(op, node.self(), node.Tensor("grid"), modes[node.Int("interpolation_mode")],
                    paddings[node.Int("padding_mode")], node.Flag("align_corners"));
}

Outputs AdaptAffineGrid(Builder& op, AtenNode& node) {
  return AffineGrid(op, node.self(), node.Sizes(op, "size"), node.Flag("align_corners"));
}

const AtenFamily kFamily(
    "Resampling",
    {
        {"affine_grid_generator", AdaptAffineGrid},
        {"grid_sampler grid_sampler_2d grid_sampler_3d", AdaptGridSample},
        {"upsample_bicubic2d", Blending(Interpolation::kCubic)},
        {"_upsample_bicubic2d_aa", Blending(Interpolation::kCubic, /*antialias=*/true)},
        {"_upsample_bilinear2d_aa", Blending(Interpolation::kLinear, /*antialias=*/true)},
        {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d",
         Blending(Interpolation::kLinear)},
        {"upsample_nearest1d upsample_nearest2d upsample_nearest3d", Nearest(/*is_exact=*/false)},
        {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
         Nearest(/*is_exact=*/true)},
    });

}  // namespace
}  // namespace limber::torch_import
