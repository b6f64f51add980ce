#pragma once

#include "absl/status/statusor.h"
#include "compiler/backends/routine_call.h"

namespace limber {

// A convolution as the routines see it: in two dimensions, with the channels last.
struct PlanarConvolution {
  composite::Factor images;   // [images, height, width, groups * in_channels]
  composite::Factor filters;  // [groups * out_channels, taps * in_channels]
  ConvolutionAxisOf<Symbolic> height;
  ConvolutionAxisOf<Symbolic> width;
  Dim groups;
  Dim in_channels;
  Dim out_channels;

  Shape pixels() const { return {images.values.dim(0), height.output, width.output}; }
  // The routines' result has a row for each pixel.
  Shape sums() const { return {1, Product(pixels()), groups * out_channels}; }
  // From {image, y, x, channel}.
  Index InSums(const Index& at) const { return {0, Flatten(at.Before(3), pixels()), at[3]}; }
  Dim flops() const { return Flops(sums().Then({filters.values.dim(1)})); }
};

absl::StatusOr<PlanarConvolution> MakePlanar(Builder& op, const composite::Convolution& convolution,
                                             Value result);

// A tensor like `result`, whose element at each {image, y, x, channel} is `element`.
Value FromPlanar(Builder& op, Value result, Builder::Element element);

}  // namespace limber
