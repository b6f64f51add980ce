#pragma once

#include <cstdint>

#include "compiler/ir/builder.h"

// Pooling over regions of interest in [batch, channel, height, width]. `boxes` is [regions, 4],
// each x1, y1, x2, y2, and `batches` says which image each belongs to. The result is [regions,
// channel, bins...].
namespace limber {

struct RegionOptions {
  Shape bins;
  double scale = 1;  // from the boxes' coordinates to pixels
};

struct RoiAlignOptions {
  int64_t samples = 0;  // along each side of a bin; 0 for about one to a pixel
  bool half_pixel = true;
  bool maximum = false;  // of the weighted pixels, instead of the mean of the samples
};

Value RoiAlign(Builder& op, Value image, Value boxes, Value batches, const RegionOptions& regions,
               const RoiAlignOptions& options);

// The greatest pixel of each bin, or 0 if it has none.
Value RoiMaxPool(Builder& op, Value image, Value boxes, Value batches,
                 const RegionOptions& regions);

}  // namespace limber
