#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/ops/interpolation.h"

namespace limber {

// One axis to resize. Its Exprs are float64, and have no loop variables.
struct ResizeAxis {
  int64_t axis;
  Dim size;
  // The scale is stretched / original. As a fraction, it puts whole coordinates exactly on pixels.
  Expr stretched;
  Expr original;
  // For Coordinates::kCrop, where 0 is the first pixel and 1 the last.
  Expr crop_start = Scalar::FromReal(DType::kFloat64, 0);
  Expr crop_end = Scalar::FromReal(DType::kFloat64, 1);
};

ResizeAxis ResizeTo(Builder& op, Value x, int64_t axis, Dim size);
// The size is rounded down, in the precision of `scale`. Coordinates still follow `scale` itself.
ResizeAxis ResizeBy(Builder& op, Value x, int64_t axis, Expr scale);

// Gives all the axes the least (kMinimum) or the greatest (kMaximum) of their scales.
void KeepAspectRatio(Builder& op, Value x, Op choose, std::vector<ResizeAxis>& axes);

// For scales such as 1.1 on 8 pixels, where ONNX Runtime and PyTorch copy the input.
void IgnoreScalesThatKeepTheShape(Value x, std::vector<ResizeAxis>& axes);

struct ResizeOptions {
  // Where a pixel of the result lies in the input. These are ONNX's coordinate transformations.
  enum class Coordinates : uint8_t {
    kHalfPixel,
    kHalfPixelSymmetric,
    kHalfPixelOrFirst,  // a lone pixel is the first
    kAlignCorners,
    kAsymmetric,
    kHalfPixelUnshifted,
    kCrop,
  };
  enum class Rounding : uint8_t { kHalfDown, kHalfUp, kDown, kUp, kDownUnlessShrinking };

  Interpolation interpolation = Interpolation::kNearest;
  Coordinates coordinates = Coordinates::kHalfPixel;
  Rounding rounding = Rounding::kHalfDown;  // for kNearest
  double cubic_slope = -0.75;
  bool antialias = false;        // widens the filter as much as the axis shrinks
  bool exclude_outside = false;  // instead of repeating the outermost pixels
  bool fixed_point = false;      // blends bytes by 16-bit weights, as Pillow and PyTorch do
  double outside_crop = 0;
  DType nearest_type = DType::kFloat64;  // of kNearest's coordinates, whose rounding breaks ties
};

Value Resize(Builder& op, Value x, const std::vector<ResizeAxis>& axes,
             const ResizeOptions& options);

}  // namespace limber
