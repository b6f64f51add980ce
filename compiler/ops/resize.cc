#include "compiler/ops/resize.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/reduce.h"

namespace limber {
namespace {

using Coordinates = ResizeOptions::Coordinates;
using Rounding = ResizeOptions::Rounding;

Expr Real(Expr x) { return Cast(DType::kFloat64, x); }

bool IsOne(Expr x) { return x.constant() == Scalar::FromInteger(x.dtype(), 1); }

// A size that is a whole floating-point number.
Dim SizeFromReal(Builder& op, Expr size) {
  return op.SizeOf(Max(Cast(DType::kInt64, size), 0), Range::NonNegative());
}

// A scale such as 2 or 1.75 gives a formula, so that the sizes after it can still be compared.
Dim ScaledSize(Builder& op, Dim size, Expr scale) {
  constexpr int64_t kDenominator = 64;
  constexpr double kMaxNumerator = 1 << 20;
  const std::optional<Scalar> constant = scale.constant();
  const double numerator = constant ? constant->real() * kDenominator : 0;
  if (numerator >= 1 && numerator <= kMaxNumerator && numerator == std::floor(numerator)) {
    return size * static_cast<int64_t>(numerator) / kDenominator;
  }
  return SizeFromReal(op, Floor(Cast(scale.dtype(), size) * scale));
}

bool IsUnchanged(Value x, const ResizeAxis& axis) {
  return axis.size == x.dim(axis.axis) && axis.stretched == axis.original &&
         IsOne(axis.crop_end - axis.crop_start) && IsOne(axis.crop_end);
}

// The coordinate in `x` of a pixel of the result.
Expr SourceOf(Value x, const ResizeAxis& axis, Coordinates coordinates, Expr pixel,
              DType dtype = DType::kFloat64) {
  auto real = [&](Expr number) { return Cast(dtype, number); };
  const Expr at = real(pixel);
  const Expr size = real(x.dim(axis.axis));
  const Expr scale = real(axis.stretched / axis.original);
  auto unscale = [&](Expr position) {
    return dtype == DType::kFloat64 ? position * axis.original / axis.stretched : position / scale;
  };
  const Expr half_pixel = unscale(at + 0.5) - 0.5;
  switch (coordinates) {
    case Coordinates::kHalfPixel: return half_pixel;
    case Coordinates::kHalfPixelSymmetric:
      return real(Real(size / 2 * (1 - real(axis.size) / (size * scale))) +
                  (Real(at) + 0.5) / Real(scale) - 0.5);
    case Coordinates::kHalfPixelOrFirst: return Select(axis.size > 1, half_pixel, 0);
    case Coordinates::kAlignCorners:
      return Select(axis.size > 1, at * (size - 1) / real(axis.size - 1), 0);
    case Coordinates::kAsymmetric: return unscale(at);
    case Coordinates::kHalfPixelUnshifted:
      return Select(Eq(axis.stretched, axis.original), at, unscale(at + 0.5));
    case Coordinates::kCrop: break;
  }
  const Expr extent = real(axis.crop_end - axis.crop_start) * (size - 1);
  return real(axis.crop_start) * (size - 1) +
         Select(axis.size > 1, at * extent / real(axis.size - 1), extent / 2);
}

// A float32 scale such as 0.6 is a little off. Rounding as much puts coordinates back on pixels.
Expr Snap(Expr coordinate, Expr rounded) {
  constexpr double kExactInFloat32 = 1 << 22;
  return Select(Abs(coordinate) < kExactInFloat32, Real(Cast(DType::kFloat32, rounded)),
                coordinate);
}

Expr NearestPixel(Expr coordinate, const ResizeAxis& axis, Rounding rounding) {
  constexpr double kHalfOrNearly = 0.5 + 1e-6;  // ONNX Runtime takes that as a tie too
  switch (rounding) {
    case Rounding::kHalfDown: return Ceil(coordinate - kHalfOrNearly);
    case Rounding::kHalfUp: return Floor(coordinate + kHalfOrNearly);
    case Rounding::kDown: return Floor(coordinate);
    case Rounding::kUp: return Ceil(coordinate);
    case Rounding::kDownUnlessShrinking: break;
  }
  return Select(axis.stretched < axis.original, Ceil(coordinate), Floor(coordinate));
}

Value PickNearest(Builder& op, Value x, const std::vector<ResizeAxis>& axes, const Shape& shape,
                  const ResizeOptions& options) {
  Values indices;
  for (const ResizeAxis& axis : axes) {
    indices.push_back(op.Generate(DType::kInt32, {axis.size}, [&](const Index& at) {
      const Expr source = Snap(SourceOf(x, axis, options.coordinates, at[0]),
                               SourceOf(x, axis, options.coordinates, at[0], options.nearest_type));
      return ClampedIndex(NearestPixel(source, axis, options.rounding), x.dim(axis.axis));
    }));
  }
  return op.Generate(x.dtype(), shape, [&](Index at) {
    for (size_t i = 0; i < axes.size(); ++i) at[axes[i].axis] = indices[i][{at[axes[i].axis]}];
    return x[at];
  });
}

struct MergedTaps {
  Value so_far;  // each tap's weight, plus those of the earlier taps on its pixel
  Value merged;  // that for the last tap on a pixel, and 0 for the others
};

// Taps that repeat an outermost pixel become one.
MergedTaps MergeRepeatedTaps(Builder& op, Value indices, Value weights) {
  const Dim taps = weights.dim(0);
  const Value so_far = op.Generate(weights.dtype(), weights.shape(), [&](const Index& at) {
    return Reduce(Op::kAdd, taps, [&](Expr tap) {
      const Index other = {tap, at[1]};
      return Select(tap <= at[0] && Eq(indices[other], indices[at]), weights[other], 0);
    });
  });
  return {so_far, op.Generate(weights.dtype(), weights.shape(), [&](const Index& at) {
            const Expr repeats =
                If(at[0] + 1 < taps, Eq(indices[at.With(0, at[0] + 1)], indices[at]),
                   Condition(false));
            return Select(repeats, 0, so_far[at]);
          })};
}

// The weights get as many bits after the point as keep the greatest within an int16.
Value BlendInFixedPoint(Builder& op, Value x, const ResizeAxis& axis, Value indices, Value weights,
                        bool taps_repeat) {
  constexpr int kMostBits = 22;
  constexpr DType kInt32 = DType::kInt32;
  const auto [so_far, merged] =
      taps_repeat ? MergeRepeatedTaps(op, indices, weights) : MergedTaps{weights, weights};
  const Value greatest = ReduceAxes(op, so_far, {0, 1}, Op::kMaximum);
  auto scaled = [](Expr weight, Expr bits) { return weight * Real(Cast(kInt32, 1) << bits); };
  const Value bits = op.Generate(kInt32, {}, [&](const Index&) {
    return Reduce(Op::kAdd, kMostBits, [&](Expr fewer) {
      return Cast(kInt32, scaled(greatest[{0, 0}], Cast(kInt32, fewer) + 1) + 0.5 < 1 << 15);
    });
  });
  const Value whole = Map(
      op, merged,
      [&](Expr weight) { return scaled(weight, bits[{}]) + Select(weight < 0, -0.5, 0.5); },
      kInt32);
  return op.Generate(x.dtype(), x.shape().With(axis.axis, axis.size), [&](const Index& at) {
    const Expr sum = Reduce(Op::kAdd, weights.dim(0), [&](Expr tap) {
      const Index entry = {tap, at[axis.axis]};
      return whole[entry] * Cast(kInt32, x[at.With(axis.axis, indices[entry])]);
    });
    return Clamp((sum + (1 << (bits[{}] - 1))) >> bits[{}], 0, UINT8_MAX);
  });
}

// Blends along one axis, by tables of [tap, pixel of the result].
Value Blend(Builder& op, Value x, const ResizeAxis& axis, const ResizeOptions& options) {
  const bool cubic = options.interpolation == Interpolation::kCubic;
  const Dim size = x.dim(axis.axis);
  Dim radius = cubic ? 2 : 1;
  Expr shrink = Real(1);
  if (options.antialias) {
    shrink = Select(axis.size > 0, Min(axis.stretched / axis.original, 1), shrink);
    radius = SizeFromReal(op, Ceil(Real(radius) / shrink));
  }
  const Shape table = {2 * radius, axis.size};
  auto source = [&](const Index& at) { return SourceOf(x, axis, options.coordinates, at[1]); };
  auto pixel = [&](const Index& at) { return Floor(source(at)) + Real(at[0] + 1 - radius); };

  const Value indices = op.Generate(DType::kInt32, table,
                                    [&](const Index& at) { return ClampedIndex(pixel(at), size); });
  const DType real = options.fixed_point ? DType::kFloat64 : BlendType(x.dtype());
  Value weights = op.Generate(real, table, [&](const Index& at) {
    const Expr distance = Abs(pixel(at) - source(at)) * shrink;
    const Expr weight = cubic ? CubicWeight(distance, options.cubic_slope) : Max(1 - distance, 0);
    if (!options.exclude_outside) return weight;
    return Select(pixel(at) >= 0 && pixel(at) < Real(size), weight, 0);
  });
  if (options.antialias || options.exclude_outside) {
    weights = Map(op, weights, ReduceAxes(op, weights, {0}, Op::kAdd), std::divides());
  }
  if (options.fixed_point)
    return BlendInFixedPoint(op, x, axis, indices, weights, !options.exclude_outside);

  return op.Generate(real, x.shape().With(axis.axis, axis.size), [&](const Index& at) {
    return Reduce(Op::kAdd, table[0], [&](Expr tap) {
      const Index entry = {tap, at[axis.axis]};
      const Expr term = weights[entry] * Cast(real, x[at.With(axis.axis, indices[entry])]);
      // An infinity must not spread to pixels that it has no part in.
      return Select(Eq(weights[entry], 0), 0, term);
    });
  });
}

Value FillOutsideCrop(Builder& op, Value x, Value resized, const std::vector<ResizeAxis>& axes,
                      double filler) {
  Values outside;
  for (const ResizeAxis& axis : axes) {
    outside.push_back(op.Generate(DType::kBool, {axis.size}, [&](const Index& at) {
      const Expr exact = SourceOf(x, axis, Coordinates::kCrop, at[0]);
      const Expr source = Snap(exact, exact);
      return source < 0 || source > Real(x.dim(axis.axis) - 1);
    }));
  }
  return op.Generate(resized.dtype(), resized.shape(), [&](const Index& at) {
    Expr is_outside = Condition(false);
    for (size_t i = 0; i < axes.size(); ++i) {
      is_outside = is_outside || outside[i][{at[axes[i].axis]}];
    }
    return Select(is_outside, Cast(resized.dtype(), filler), resized[at]);
  });
}

}  // namespace

ResizeAxis ResizeTo(Builder& op, Value x, int64_t axis, Dim size) {
  op.Require(size >= 0, "expected a size of 0 or more on axis ", axis, ", got ", size);
  return {axis, size, Real(size), Real(x.dim(axis))};
}

ResizeAxis ResizeBy(Builder& op, Value x, int64_t axis, Expr scale) {
  Expect(IsFloat(scale.dtype()), "expected floating-point scales, got ", scale.dtype());
  op.Require(Condition(op.SizeOf(scale > 0)), "expected a positive scale on axis ", axis);
  return {axis, ScaledSize(op, x.dim(axis), Widen(scale)), Real(scale), Real(1)};
}

void KeepAspectRatio(Builder& op, Value x, Op choose, std::vector<ResizeAxis>& axes) {
  Expr scale = Identity(choose, DType::kFloat64);
  for (const ResizeAxis& axis : axes) {
    scale = Apply(choose, {scale, axis.stretched / axis.original});
  }
  for (ResizeAxis& axis : axes) {
    axis.size = SizeFromReal(op, Floor(scale * Real(x.dim(axis.axis)) + 0.5));
    axis.stretched = scale;
    axis.original = Real(1);
  }
}

void IgnoreScalesThatKeepTheShape(Value x, std::vector<ResizeAxis>& axes) {
  Condition keeps_shape(true);
  for (const ResizeAxis& axis : axes) keeps_shape = keeps_shape && Eq(axis.size, x.dim(axis.axis));
  for (ResizeAxis& axis : axes) {
    if (!IsUnchanged(x, axis)) axis.stretched = Select(keeps_shape, axis.original, axis.stretched);
  }
}

Value Resize(Builder& op, Value x, const std::vector<ResizeAxis>& axes,
             const ResizeOptions& options) {
  Shape shape = x.shape();
  std::vector<ResizeAxis> changed;
  for (const ResizeAxis& axis : axes) {
    if (IsUnchanged(x, axis)) continue;
    const Dim size = x.dim(axis.axis);
    op.Require((size >= 1 && size <= INT32_MAX) || Eq(axis.size, 0), "cannot resize axis ",
               axis.axis, " of ", x.shape(), " to ", axis.size);
    shape[axis.axis] = axis.size;
    changed.push_back(axis);
  }
  if (changed.empty()) return x;
  op.RequireValidShape(shape);

  Value resized = x;
  if (options.interpolation == Interpolation::kNearest) {
    resized = PickNearest(op, x, changed, shape, options);
  } else {
    // The last axis may need gathers, so it goes first, before the others have grown.
    for (auto axis = changed.rbegin(); axis != changed.rend(); ++axis) {
      resized = Blend(op, resized, *axis, options);
    }
  }
  if (options.coordinates == Coordinates::kCrop) {
    resized = FillOutsideCrop(op, x, resized, changed, options.outside_crop);
  }
  return Map(op, resized, [&](Expr blend) { return FromBlend(x.dtype(), blend); }, x.dtype());
}

}  // namespace limber
