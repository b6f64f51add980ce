#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/abi.h"
#include "kernels/cpu/convolution.h"
#include "kernels/cpu/routines/tasks.h"
#include "kernels/cpu/tiles/vector.h"

// Convolution in narrow groups, with vectors along the channels. `Input` is float or uint8_t.
namespace limber::cpu::depthwise {

// Adjacent outputs that are summed in registers together.
inline constexpr int64_t kPixels = 8;

// A tile is part of one row of the output, and fits in half of the first-level cache.
inline constexpr int64_t kTileFloats = 4096;
inline constexpr int64_t kTilePanels = 16;

struct Scratch {
  alignas(abi::kAlignment) float tile[kTileFloats];
};

// The inputs and weights of one row of the output, without the rows of taps that are in the
// padding.
template <typename Input>
struct Row {
  const Input* input;  // at x = 0 and channel 0, as the weights are
  const float* weights;
  int64_t tap_rows;
  int64_t input_stride;  // between rows of taps
  int64_t panel_stride;
  int64_t channels;
  Input zero_point;

  LIMBER_INLINE Vector Level(Vector inputs) const {
    return sizeof(Input) == 1 ? inputs - Splat(zero_point) : inputs;
  }

  const float* WeightsOf(int64_t channel) const {
    const auto at = static_cast<uint64_t>(channel);
    return weights + at / kPanelWidth * panel_stride + at % kPanelWidth;
  }
};

// Where kPixels outputs go: `first` is for the first of the channels.
struct Outputs {
  float* first;
  int64_t stride;
};

// In each lane, member `kMember` of the group of channels that the lane belongs to.
template <int kGroup, int kMember>
LIMBER_INLINE Vector LoadMember(const auto* channels, int64_t count) {
  if constexpr (kGroup == kLanes) return Splat(channels[kMember]);
  const auto pick = [](Register x) {
    if constexpr (kGroup == 1) return x;
    if constexpr (kGroup == 2) return kMember == 0 ? hn::DupEven(x) : hn::DupOdd(x);
    if constexpr (kGroup == 4) return hn::Broadcast<kMember % 4>(x);
    const auto leaders = hn::And(hn::Iota(kIntegers, 0), hn::Set(kIntegers, -kGroup));
    const auto lanes = hn::Add(leaders, hn::Set(kIntegers, kMember));
    return hn::TableLookupLanes(x, hn::IndicesFromVec(kFloats, lanes));
  };
  return Map(pick, LoadFirst(channels, count));
}

template <int kGroup, int kMember = 0, typename Input>
LIMBER_INLINE void AddTap(const Row<Input>& row, const Input* const (&pixels)[kPixels],
                          int64_t count, const float* weights, Vector (&sums)[kPixels]) {
  const Vector weight = Load(weights + kMember * kPanelWidth);
  LIMBER_UNROLL for (int p = 0; p < kPixels; ++p) {
    sums[p] = MulAdd(row.Level(LoadMember<kGroup, kMember>(pixels[p], count)), weight, sums[p]);
  }
  // Loading each pixel again is cheaper than spilling it.
  asm volatile("" ::: "memory");
  if constexpr (kMember + 1 < kGroup)
    AddTap<kGroup, kMember + 1>(row, pixels, count, weights, sums);
}

// For any window and any channels.
template <int kGroup, typename Input>
void SumAnyWindows(const Row<Input>& row, const ConvolutionAxis& width, int64_t start,
                   Range channels, Outputs out) {
  // The sums of a long filter join the result this often, so that they do not drift.
  constexpr int64_t kTapsPerSum = 512;
  // A tap in the padding reads these instead, which keeps tests out of the innermost loop.
  Input padding[kLanes];
  LIMBER_UNROLL for (Input& element : padding) element = row.zero_point;
  for (int64_t c = channels.begin; c < channels.end(); c += kLanes) {
    Vector sums[kPixels];
    LIMBER_UNROLL for (Vector& sum : sums) sum = Zeros();
    const float* weights = row.WeightsOf(c);
    const int64_t count = row.channels - c;
    float* const to = out.first + (c - channels.begin);
    LIMBER_UNROLL for (int p = 0; p < kPixels; ++p) Store(Zeros(), to + p * out.stride);
    const auto settle = [&]() __attribute__((always_inline)) {
      LIMBER_UNROLL for (int p = 0; p < kPixels; ++p) {
        Store(Load(to + p * out.stride) + std::exchange(sums[p], Zeros()), to + p * out.stride);
      }
    };
    int64_t taps = 0;
    for (int64_t y = 0; y < row.tap_rows; ++y) {
      const Input* const input = row.input + y * row.input_stride + c;
      for (int64_t tap = 0; tap < width.kernel; ++tap) {
        if (++taps % kTapsPerSum == 0) [[unlikely]]
          settle();
        const Input* pixels[kPixels];
        LIMBER_UNROLL for (int p = 0; p < kPixels; ++p) {
          const int64_t x = start + p * width.stride + tap * width.dilation;
          const bool inside = static_cast<uint64_t>(x) < static_cast<uint64_t>(width.input);
          pixels[p] = inside ? input + x * row.channels : padding;
        }
        if (count >= kLanes) [[likely]] {
          AddTap<kGroup>(row, pixels, kLanes, weights, sums);
        } else {
          AddTap<kGroup>(row, pixels, count, weights, sums);
        }
        weights += kGroup * kPanelWidth;
      }
    }
    settle();
  }
}

template <int... kGroups>
LIMBER_INLINE void SumInGroups(int64_t group, const auto&... arguments) {
  (..., (group == kGroups ? SumAnyWindows<kGroups>(arguments...) : void()));
}

// For whole vectors of channels. Each input is loaded once for all the windows that hold it. At an
// edge, bit i of `inside` says whether the i-th input from `start` exists.
template <int kTaps, int kStride, bool kAtEdge, typename Input>
__attribute__((noinline)) void SumOverlappingWindows(const Row<Input>& shared_row, int64_t start,
                                                     uint32_t inside, Range channels, Outputs out) {
  const Row<Input> row = shared_row;
  for (int64_t c = channels.begin; c < channels.end(); c += kLanes) {
    Vector sums[kPixels];
    LIMBER_UNROLL for (Vector& sum : sums) sum = Zeros();
    const float* weights = row.WeightsOf(c);
    const Input* first = row.input + start * row.channels + c;
    for (int64_t y = 0; y < row.tap_rows;
         ++y, weights += kTaps * kPanelWidth, first += row.input_stride) {
      Vector taps[kTaps];
      LIMBER_UNROLL for (int t = 0; t < kTaps; ++t) taps[t] = Load(weights + t * kPanelWidth);
      const Input* input = first;
      LIMBER_UNROLL for (int x = 0; x < (kPixels - 1) * kStride + kTaps;
                         ++x, input += row.channels) {
        // Stops the compiler from working out every address and bit beforehand, and spilling them.
        asm("" : "+r"(input), "+r"(inside));
        if (kAtEdge && (inside >> x & 1) == 0) [[unlikely]]
          continue;
        const Vector value = row.Level(Load(input));
        LIMBER_UNROLL for (int p = 0; p < kPixels; ++p) {
          const int tap = x - p * kStride;
          if (tap >= 0 && tap < kTaps) sums[p] = MulAdd(value, taps[tap], sums[p]);
        }
      }
    }
    LIMBER_UNROLL for (int p = 0; p < kPixels; ++p) {
      Store(sums[p], out.first + p * out.stride + (c - channels.begin));
    }
  }
}

// Sums the windows if they have this shape, and says whether they do.
template <int kTaps, int kStride>
LIMBER_INLINE bool SumIfShaped(const auto& row, const ConvolutionAxis& width, int64_t start,
                               Range channels, Outputs out) {
  if (width.kernel != kTaps || width.stride != kStride || width.dilation != 1) return false;
  constexpr int64_t kSpan = (kPixels - 1) * kStride + kTaps;
  if (start >= 0 && start + kSpan <= width.input) {
    SumOverlappingWindows<kTaps, kStride, false>(row, start, 0, channels, out);
  } else {
    const auto before = [&](int64_t x) {
      return (1U << std::clamp<int64_t>(x - start, 0, kSpan)) - 1;
    };
    SumOverlappingWindows<kTaps, kStride, true>(row, start, before(width.input) & ~before(0),
                                                channels, out);
  }
  return true;
}

template <int... kTaps>
LIMBER_INLINE bool SumIfCommon(const auto&... arguments) {
  return (... || (SumIfShaped<kTaps, 1>(arguments...) || SumIfShaped<kTaps, 2>(arguments...)));
}

inline int64_t Channels(const ConvolutionArguments& a) { return a.groups * a.in_channels; }

template <typename Input>
Row<Input> FindRow(const ConvolutionArguments& a, int64_t line) {
  const ConvolutionAxis& height = a.height;
  const int64_t start = line % height.output * height.stride - height.padding;
  const auto first_tap_from = [&](int64_t y) {
    const int64_t distance = std::max<int64_t>(y - start, 0);
    return std::min(height.dilation == 1 ? distance : CeilDiv(distance, height.dilation),
                    height.kernel);
  };
  const int64_t begin = first_tap_from(0);
  const int64_t row_size = a.width.input * Channels(a);
  const int64_t weights_in_row = a.width.kernel * a.in_channels * kPanelWidth;
  const int64_t image = line / height.output;
  return {static_cast<const Input*>(a.input) +
              (image * height.input + start + begin * height.dilation) * row_size,
          static_cast<const float*>(a.weights) + begin * weights_in_row,
          first_tap_from(height.input) - begin,
          height.dilation * row_size,
          height.kernel * weights_in_row,
          Channels(a),
          static_cast<Input>(sizeof(Input) == 1 ? a.zero_points.first[image * a.zero_points.stride]
                                                : 0)};
}

template <typename Input>
void RunTile(const abi::Launch* launch, const ConvolutionArguments& a, int64_t line, Range pixels,
             Range panels, Scratch& scratch) {
  const Row<Input> row = FindRow<Input>(a, line);
  const int64_t stride = panels.size * kPanelWidth;
  const int64_t first = panels.begin * kPanelWidth;
  const int64_t count = std::min(stride, Channels(a) - first);
  const int64_t whole = count / kLanes * kLanes;
  StopCheck stops(launch);
  for (int64_t p = 0; p < pixels.size; p += kPixels) {
    const int64_t start = (pixels.begin + p) * a.width.stride - a.width.padding;
    float* const out = scratch.tile + p * stride;
    const bool common =
        a.in_channels == 1 &&
        SumIfCommon<3, 5, 7>(row, a.width, start, Range{first, whole}, Outputs{out, stride});
    const int64_t done = common ? whole : 0;
    if (done == count) continue;
    if (stops.After(row.tap_rows * a.width.kernel * count)) return;
    SumInGroups<1, 2, 4, 8>(a.in_channels, row, a.width, start, Range{first + done, count - done},
                            Outputs{out + done, stride});
  }
  if constexpr (sizeof(Input) == 1) {
    const auto to_integers = [](Register x) {
      return FromBits(hn::ConvertInRangeTo(kIntegers, x));
    };
    for (int64_t i = 0; i < pixels.size * stride; i += kLanes)
      Store(Map(to_integers, Load(scratch.tile + i)), scratch.tile + i);
  }
  const Tile tile = {scratch.tile, stride, 0,    line * a.width.output + pixels.begin,
                     pixels.size,  first,  count};
  a.epilogue(launch, &tile);
}

template <typename Input>
void Run(const abi::Launch* launch, const ConvolutionArguments& a, const Range* band) {
  if (a.batches * a.height.output == 0 || a.width.output == 0 || a.groups == 0) return;
  const int64_t first_line = band != nullptr ? band->begin / a.width.output : 0;
  const int64_t lines = band != nullptr ? band->size / a.width.output : a.batches * a.height.output;
  const Split panels = Split::AtMost(CeilDiv(Channels(a), kPanelWidth), kTilePanels);
  const int64_t tile_pixels = kTileFloats / (panels[0].size * kPanelWidth) / kPixels * kPixels;
  const int64_t across = CeilDiv(a.width.output, tile_pixels);
  const double cycles = static_cast<double>(lines * a.width.output * CeilDiv(Channels(a), kLanes)) *
                        static_cast<double>(a.height.kernel * a.width.kernel * a.in_channels + 4);
  ForEachUnit<Scratch>(launch, ThreadsFor(launch, cycles), lines * across * panels.pieces(),
                       [&](int64_t unit, Scratch& scratch) {
                         const int64_t place = unit / panels.pieces();
                         const int64_t x = place % across * tile_pixels;
                         RunTile<Input>(launch, a, first_line + place / across,
                                        {x, std::min(tile_pixels, a.width.output - x)},
                                        panels[unit % panels.pieces()], scratch);
                       });
}

}  // namespace limber::cpu::depthwise
