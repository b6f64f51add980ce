#include "compiler/ops/sampling.h"

#include "compiler/ops/elementwise.h"
#include "compiler/ops/window.h"

namespace limber {
namespace {

constexpr int64_t kMostChannelsInPlanes = 3;

Border BorderOf(GridPadding padding, bool align_corners) {
  if (padding == GridPadding::kZeros) return Border::kZeros;
  if (padding == GridPadding::kBorder) return Border::kRepeat;
  return align_corners ? Border::kMirrorAtCentre : Border::kMirrorAtEdge;
}

Expr Denormalize(Expr x, Dim size, bool align_corners) {
  if (align_corners) return (x + 1) * 0.5 * Cast(x.dtype(), size - 1);
  return ((x + 1) * Cast(x.dtype(), size) - 1) * 0.5;
}

Value NormalizedPixels(Builder& op, DType dtype, Dim size, bool align_corners) {
  const Dim width = align_corners ? Max(size - 1, 1) : size;
  return op.Generate(dtype, {size}, [&](const Index& at) {
    return Cast(dtype, at[0] * 2 + 1 - size) / Cast(dtype, width);
  });
}

}  // namespace

Value GridSample(Builder& op, Value image, Value grid, Interpolation interpolation,
                 GridPadding padding, bool align_corners) {
  const Shape sizes = SpatialShape(image);
  const int rank = sizes.rank();
  Expect(grid.rank() == image.rank() && IsFloat(grid.dtype()),
         "expected a floating-point grid of rank ", image.rank(), ", got ", grid.type());
  op.Require(Eq(grid.dim(0), image.dim(0)), "expected one batch size, got an input of ",
             image.shape(), " and a grid of ", grid.shape());
  op.Require(Eq(grid.dim(-1), rank), "expected a grid of ", rank, " coordinates, got ",
             grid.shape());
  const Shape shape = grid.shape().Before(-1).Inserting(1, image.dim(1));
  RequireSampleable(op, image, Product(shape));
  const DType real = grid.dtype() == DType::kFloat64 ? grid.dtype() : BlendType(image.dtype());
  // So few channels would leave a vector nearly empty, so the vectors run along the pixels.
  const bool by_planes = (image.dim(1) <= kMostChannelsInPlanes).proved();
  if (!by_planes) image = WithAdjacentChannels(op, image);

  auto sample = [&](const Index& at) {
    std::vector<Taps> taps;
    for (int axis = 0; axis < rank; ++axis) {
      const Expr normalized = Cast(real, grid[at.Without(1).Then({rank - 1 - axis})]);
      taps.push_back(TapsAround(Denormalize(normalized, sizes[axis], align_corners), sizes[axis],
                                interpolation, BorderOf(padding, align_corners)));
    }
    return FromBlend(image.dtype(), Interpolate(image, at.Before(2), taps));
  };
  return by_planes ? op.Generate(image.dtype(), shape, sample)
                   : GenerateByPixel(op, image.dtype(), shape, sample);
}

Value AffineGrid(Builder& op, Value theta, const Shape& image, bool align_corners) {
  Expect(image.rank() == 4 || image.rank() == 5, "expected 4 or 5 sizes, got ", image);
  Expect(IsFloat(theta.dtype()), "expected a floating-point theta, got ", theta.type());
  const int rank = image.rank() - 2;
  const Shape shape = image.Without(1).Then({rank});
  op.RequireValidShape(shape);
  RequireShape(op, "theta", theta, {image[0], rank, rank + 1});
  Values pixels;
  for (Dim size : image.From(2)) {
    pixels.push_back(NormalizedPixels(op, ComputeType(theta.dtype()), size, align_corners));
  }
  return op.Generate(theta.dtype(), shape.With(0, theta.dim(0)), [&](const Index& at) {
    Expr sum = theta[{at[0], at[-1], rank}];
    for (int axis = 0; axis < rank; ++axis) {
      sum = MultiplyAdd(theta[{at[0], at[-1], rank - 1 - axis}], pixels[axis][{at[1 + axis]}], sum);
    }
    return sum;
  });
}

}  // namespace limber
