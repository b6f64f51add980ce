#include "compiler/ops/interpolation.h"

#include "compiler/ops/cast.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/window.h"

namespace limber {
namespace {

// The taps are unrolled, and multiply with each axis.
constexpr int kMaxSampledAxes = 4;

// As in PyTorch and OpenCV.
constexpr double kSamplingCubicSlope = -0.75;

Expr InnerCubic(Expr d, double a) { return ((a + 2) * d - (a + 3)) * d * d + 1; }
Expr OuterCubic(Expr d, double a) { return ((a * d - 5 * a) * d + 8 * a) * d - 4 * a; }

Expr Mirror(Expr x, Expr low, Expr high) {
  const Expr period = 2 * (high - low);
  const Expr phase = x - low - period * Floor((x - low) / period);
  return low + Min(phase, period - phase);
}

// An Alias needs its operand whole, so no pass will choose another layout for it.
Value Stored(Builder& op, Value x) { return op.Add(primitive::Alias{}, {x}, {x.type()}).result(); }

}  // namespace

Expr CubicWeight(Expr distance, double a) {
  return Select(distance <= 1, InnerCubic(distance, a),
                Select(distance < 2, OuterCubic(distance, a), 0));
}

Expr ClampedIndex(Expr pixel, Dim size) {
  // Vector instructions convert to int32 but not to int64.
  return Clamp(Cast(DType::kInt32, pixel), 0, Cast(DType::kInt32, size - 1));
}

Taps TapsAround(Expr coordinate, Dim size, Interpolation interpolation, Border border) {
  const Expr last = Cast(coordinate.dtype(), size - 1);
  auto tap = [&](Expr pixel, Expr weight) -> Tap {
    if (border == Border::kMirrorAtEdge) pixel = Mirror(pixel, -0.5, last + 0.5);
    if (border == Border::kMirrorAtCentre) pixel = Mirror(pixel, 0, last);
    return {ClampedIndex(pixel, size), weight,
            border == Border::kZeros ? pixel >= 0 && pixel <= last : Expr(Condition(true))};
  };
  if (interpolation == Interpolation::kNearest) return {tap(Round(coordinate), 1)};

  // Further out nothing changes, but an infinity would make the weights NaN.
  if (border == Border::kZeros || border == Border::kRepeat) {
    coordinate = Clamp(coordinate, -2, last + 2);
  }
  const Expr low = Floor(coordinate);
  const Expr t = coordinate - low;
  if (interpolation == Interpolation::kLinear) return {tap(low, 1 - t), tap(low + 1, t)};
  const double a = kSamplingCubicSlope;
  return {tap(low - 1, OuterCubic(1 + t, a)), tap(low, InnerCubic(t, a)),
          tap(low + 1, InnerCubic(1 - t, a)), tap(low + 2, OuterCubic(2 - t, a))};
}

Expr Interpolate(Value image, const Index& leading, absl::Span<const Taps> taps) {
  if (taps.empty()) return image[leading];
  std::optional<Expr> sum;
  for (const Tap& tap : taps[0]) {
    const Expr pixel =
        Select(tap.counts, Interpolate(image, leading.Then({tap.index}), taps.subspan(1)), 0);
    if (taps[0].size() == 1) return pixel;
    const Expr blend = Cast(tap.weight.dtype(), pixel);
    sum = sum ? MultiplyAdd(tap.weight, blend, *sum) : tap.weight * blend;
  }
  return sum.value_or(0);
}

void RequireSampleable(Builder& op, Value image, Dim samples) {
  const Shape sizes = SpatialShape(image);
  Expect(sizes.rank() <= kMaxSampledAxes, "expected at most ", kMaxSampledAxes,
         " spatial axes, got ", image.type());
  for (Dim size : sizes) {
    op.Require((size >= 1 && size <= INT32_MAX) || Eq(samples, 0),
               "expected spatial sizes from 1 to ", INT32_MAX, ", got ", image.shape());
  }
}

Value WithAdjacentChannels(Builder& op, Value image) {
  return MoveAxis(op, Stored(op, MoveAxis(op, image, 1, -1)), -1, 1);
}

Value GenerateByPixel(Builder& op, DType dtype, const Shape& shape, Builder::Element element) {
  const Value pixels = op.Generate(dtype, shape.Without(1).Then({shape[1]}), [&](const Index& at) {
    return element(at.Before(-1).Inserting(1, at[-1]));
  });
  return MoveAxis(op, Stored(op, pixels), -1, 1);
}

DType BlendType(DType dtype) {
  if (IsFloat(dtype)) return ComputeType(dtype);
  return Info(dtype).bits < 32 ? DType::kFloat32 : DType::kFloat64;
}

Expr FromBlend(DType dtype, Expr blend) {
  if (IsFloat(dtype) || !IsFloat(blend.dtype())) return Cast(dtype, blend);
  return SaturatingCast(dtype, Round(blend));
}

}  // namespace limber
