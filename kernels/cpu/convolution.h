#pragma once

#include <cstdint>

#include "kernels/cpu/routines.h"

// The arguments of the "convolution" and "depthwise" routines. See routines.h for how they are
// called.
namespace limber::cpu {

// Output position o reads input positions o * stride - padding + k * dilation for k < kernel. Those
// outside the input count as 0, so `output` implies the padding at the far end.
struct ConvolutionAxis {
  int64_t input;
  int64_t output;
  int64_t kernel;
  int64_t stride;    // at least 1
  int64_t dilation;  // at least 1
  int64_t padding;   // before the first position; may be negative
};

// A channels-last convolution. One in 1-D has a height of {1, 1, 1, 1, 1, 0}. The epilogue sees the
// result as batch 0 of [batches * height.output * width.output, groups * out_channels].
//
// "convolution" takes any sizes. Its weights are, for each group, a packed matrix (see kPanelWidth)
// of [height.kernel * width.kernel * in_channels, out_channels]. From ONNX's W, with 0 past the
// end:
//   weights[group][panel][y][x][c][lane] = W[group * out_channels + panel * 16 + lane][c][y][x]
// If it is allowed to, it turns to Winograd's method, from the same weights, where the sizes make
// that faster.
//
// "depthwise" needs in_channels = out_channels, and few of them. Its weights are one packed matrix
// of [height.kernel * width.kernel * in_channels, groups * out_channels]:
//   weights[panel][y][x][c][lane] = W[panel * 16 + lane][c][y][x]
struct ConvolutionArguments {
  int64_t batches;
  ConvolutionAxis height;
  ConvolutionAxis width;
  int64_t groups;
  int64_t in_channels;   // of one group
  int64_t out_channels;  // of one group
  const float* input;    // [batches, height.input, width.input, groups * in_channels]
  const float* weights;
  const bool* allows_winograd;  // a scalar
  TileHook epilogue;
};

// Whether "depthwise" takes groups of this many channels: they must not straddle a register.
constexpr bool IsNarrowGroup(int64_t channels) { return channels > 0 && 8 % channels == 0; }

}  // namespace limber::cpu
