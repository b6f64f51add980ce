#pragma once

#include <cstdint>
#include <vector>

#include "kernels/cpu/convolution.h"

namespace limber::cpu {

inline ConvolutionAxis Axis(int64_t input, int64_t kernel, int64_t stride = 1,
                            int64_t dilation = 1) {
  return {input,    (input + stride - 1) / stride, kernel, stride,
          dilation, (kernel - 1) * dilation / 2};
}

inline int64_t Pixels(const ConvolutionArguments& a) {
  return a.batches * a.height.output * a.width.output;
}

// The weights are [groups, taps, in_channels, out_channels].
inline std::vector<double> Reference(const ConvolutionArguments& a, const std::vector<float>& input,
                                     const std::vector<float>& weights) {
  const int64_t taps = a.height.kernel * a.width.kernel;
  std::vector<double> out(Pixels(a) * a.groups * a.out_channels);
  const auto position = [](const ConvolutionAxis& axis, int64_t output, int64_t tap) {
    return output % axis.output * axis.stride - axis.padding + tap * axis.dilation;
  };
  for (int64_t pixel = 0; pixel < Pixels(a); ++pixel) {
    const int64_t line = pixel / a.width.output;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t y = position(a.height, line, tap / a.width.kernel);
      const int64_t x = position(a.width, pixel, tap % a.width.kernel);
      if (y < 0 || y >= a.height.input || x < 0 || x >= a.width.input) continue;
      const int64_t source = (line / a.height.output * a.height.input + y) * a.width.input + x;
      for (int64_t g = 0; g < a.groups; ++g) {
        double* sums = out.data() + (pixel * a.groups + g) * a.out_channels;
        for (int64_t c = 0; c < a.in_channels; ++c) {
          const double value = input[(source * a.groups + g) * a.in_channels + c];
          const float* row =
              weights.data() + ((g * taps + tap) * a.in_channels + c) * a.out_channels;
          for (int64_t o = 0; o < a.out_channels; ++o) sums[o] += value * row[o];
        }
      }
    }
  }
  return out;
}

}  // namespace limber::cpu
