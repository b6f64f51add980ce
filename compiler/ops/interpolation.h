#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "compiler/ir/builder.h"

// Reading an image between its pixels. Pixel i has its centre at coordinate i.
namespace limber {

enum class Interpolation : uint8_t { kNearest, kLinear, kCubic };

// What lies outside an image.
enum class Border : uint8_t {
  kZeros,
  kRepeat,
  kMirrorAtEdge,
  kMirrorAtCentre,  // of the outermost pixel
};

// The weight of a pixel at `distance` in Keys's cubic convolution, whose slope at 1 is `a`.
Expr CubicWeight(Expr distance, double a);

// A pixel that contributes along one axis. Its index is in range whatever the coordinate was.
struct Tap {
  Expr index;
  Expr weight;
  Expr counts;  // false where the pixel stands for a 0
};
using Taps = std::vector<Tap>;

// The nearest index to `pixel`, a whole floating-point number, on an axis of `size` > 0. NaN is
// safe.
Expr ClampedIndex(Expr pixel, Dim size);

Taps TapsAround(Expr coordinate, Dim size, Interpolation interpolation, Border border);

// The weighted sum of image[leading..., one tap for each further axis].
Expr Interpolate(Value image, const Index& leading, absl::Span<const Taps> taps);

// Requires what the functions above rely on, in order to take this many samples of `image`.
void RequireSampleable(Builder& op, Value image, Dim samples);

// Sampling is fast when it finds its place once for each pixel, and moves the channels as a vector.
// These two give an image, or a generated one, with its channels side by side in memory.
Value WithAdjacentChannels(Builder& op, Value image);
Value GenerateByPixel(Builder& op, DType dtype, const Shape& shape, Builder::Element element);

// The floating-point type in which to blend elements of `dtype`, and a blend as such an element.
DType BlendType(DType dtype);
Expr FromBlend(DType dtype, Expr blend);

}  // namespace limber
