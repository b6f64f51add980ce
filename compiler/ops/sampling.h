#pragma once

#include "compiler/ir/builder.h"
#include "compiler/ops/interpolation.h"

// Sampling at normalised coordinates, which name the last axis first. -1 and 1 are the image's
// edges or, with `align_corners`, the centres of its outermost pixels.
namespace limber {

enum class GridPadding : uint8_t { kZeros, kBorder, kReflection };

// `grid` is [batch, positions..., spatial axes], and the result [batch, channel, positions...].
Value GridSample(Builder& op, Value image, Value grid, Interpolation interpolation,
                 GridPadding padding, bool align_corners);

// The grid that applies `theta`, [batch, axes, axes + 1], to each pixel of an image of this shape.
Value AffineGrid(Builder& op, Value theta, const Shape& image, bool align_corners);

}  // namespace limber
