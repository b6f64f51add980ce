#pragma once

#include "compiler/ir/builder.h"
#include "compiler/ops/window.h"

// Convolutions over any number of spatial axes. Each bias is one number for each output channel,
// and may be left out. Results lie channels-last in memory, behind a view.
namespace limber {

struct ConvolutionOptions {
  WindowOptions window;
  int64_t groups = 1;
};

// Whether filters of this shape have so few channels in a group that the definition runs its
// vectors along the image.
bool HasFewChannels(const Shape& weights, Dim groups);

// `weights` is [out channels, in channels / groups, kernel...].
Value Convolution(Builder& op, Value x, Value weights, Value bias,
                  const ConvolutionOptions& options);

// `weights` is [in channels, out channels / groups, kernel...]. See Window::Covering for the last
// two arguments.
Value TransposedConvolution(Builder& op, Value x, Value weights, Value bias,
                            const ConvolutionOptions& options, const Axes& output_padding = {},
                            const Shape& output_size = {});

// The exact int32 convolution of integers less their zero points, which may be left out. That of
// the weights is one number, or one for each filter.
Value IntegerConvolution(Builder& op, Value x, Value x_zero, Value weights, Value weights_zero,
                         Value bias, const ConvolutionOptions& options);

// A convolution whose taps are moved by `offsets`, [batch, offset groups * taps * spatial axes,
// windows...], and scaled by `mask`, [batch, offset groups * taps, windows...], if there is one.
Value DeformableConvolution(Builder& op, Value x, Value weights, Value bias, Value offsets,
                            Value mask, const ConvolutionOptions& options, int64_t offset_groups);

// Adds up `columns`, [batch, channels * taps, windows], in an image of these spatial sizes.
Value ColumnsToImage(Builder& op, Value columns, const Shape& image, const Shape& kernel,
                     const WindowOptions& options);

}  // namespace limber
