#pragma once

#include <cstdint>

#include "kernels/cpu/routines.h"

// The arguments of the "convolution" and "depthwise" routines. See routines.h for how they are
// called.
namespace limber::cpu {

// A channels-last convolution. One in 1-D has a height of {1, 1, 1, 1, 1, 0}. The epilogue sees the
// result as batch 0 of [batches * height.output * width.output, groups * out_channels].
//
// "convolution" takes any sizes at which in_channels fill whole Words. Its weights are, for each
// group, a packed matrix (see kPanelWidth) of [height.kernel * width.kernel * in_channels,
// out_channels]. For float32, from ONNX's W, with 0 past the end:
//   weights[group][panel][y][x][c][lane] = W[group * out_channels + panel * 16 + lane][c][y][x]
// If it is allowed to, it turns to Winograd's method, from the same weights, where the sizes make
// that faster.
//
// "depthwise" needs in_channels = out_channels, and few of them. It reads float32, and
// "depthwise_bytes" reads uint8. Both sum in float32, and their weights are one packed float32
// matrix of [height.kernel * width.kernel * in_channels, groups * out_channels]:
//   weights[panel][y][x][c][lane] = W[panel * 16 + lane][c][y][x]
template <template <typename> typename As>
struct ConvolutionCall {
  As<int64_t> batches;
  ConvolutionAxisOf<As> height;
  ConvolutionAxisOf<As> width;
  As<int64_t> groups;
  As<int64_t> in_channels;   // of one group
  As<int64_t> out_channels;  // of one group
  As<const void*> input;     // [batches, height.input, width.input, groups * in_channels]
  As<const void*> weights;
  As<const bool*> allows_winograd;  // a scalar
  As<TileHook> epilogue;
  ZeroPointsOf<As> zero_points;  // for each image, and what its padding holds
  BalanceOf<As> balance;
};
using ConvolutionArguments = ConvolutionCall<Plain>;

// Whether "depthwise" takes groups of this many channels: they must not straddle a register.
constexpr bool IsNarrowGroup(int64_t channels) { return channels > 0 && 8 % channels == 0; }

// Whether Winograd's method takes a line of this many taps.
constexpr bool IsFoldable(int64_t taps) { return 5 <= taps && taps <= 9; }

// The most products of two levels of bytes that "depthwise_bytes" sums exactly.
inline constexpr int64_t kMostDepthwiseProducts = (1 << 24) / (255 * 255);

}  // namespace limber::cpu
