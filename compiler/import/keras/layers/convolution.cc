#include "compiler/ops/convolution.h"

#include <algorithm>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/movement.h"

namespace limber::keras_import {
namespace {

constexpr int64_t kAny = LayerConfig::kAny;

// What all convolutions share. They read their kernels first, then Finish.
struct Geometry {
  Geometry(LayerConfig& config, int rank)
      : format(config, rank),
        kernel(config.Tuple("kernel_size", rank)),
        window(ReadWindow(config, kernel)) {}

  Value ReadKernel(LayerConfig& config, Dim a, Dim b) const {
    return config.Weight(ToShape(kernel).Then({a, b}));
  }

  // `convolve` takes and gives its channels first.
  Layer Finish(LayerConfig& config,
               std::function<Value(Builder&, Value x, Value bias)> convolve) const {
    const Value bias = config.Bool("use_bias", true) ? config.Weight(Shape{kAny}) : Value();
    return DroppingMask([=, format = format, dtype = config.dtype(),
                         activate = ReadActivation(config)](Builder& op, Value x) {
      const Value y = convolve(op, format.ToOperator(op, As(op, x, dtype)), bias);
      return activate(op, format.FromOperator(op, y));
    });
  }

  ImageFormat format;
  Axes kernel;
  WindowOptions window;
};

// `kernel` is [taps..., channels, multiplier].
Value ConvolveEachChannel(Builder& op, Value x, Value kernel, Value bias,
                          const WindowOptions& window) {
  const Dim channels = kernel.dim(-2);
  const Value filters =
      Reshape(op, kernel, kernel.shape().Before(-2).Then({1, channels * kernel.dim(-1)}));
  return Convolution(op, x, KernelForOperator(op, filters), bias,
                     {window, channels.constant().value_or(0)});
}

Layer Conv(LayerConfig& config, int rank) {
  ExpectPlainWeights(config);
  const Geometry geometry(config, rank);
  const ConvolutionOptions options = {geometry.window, config.Positive("groups", 1)};
  const Value kernel = geometry.ReadKernel(config, kAny, config.Positive("filters"));
  return geometry.Finish(config, [=](Builder& op, Value x, Value bias) {
    return Convolution(op, x, KernelForOperator(op, kernel), bias, options);
  });
}

Layer DepthwiseConv(LayerConfig& config, int rank) {
  const Geometry geometry(config, rank);
  const Value kernel = geometry.ReadKernel(config, kAny, config.Positive("depth_multiplier", 1));
  return geometry.Finish(config, [=](Builder& op, Value x, Value bias) {
    return ConvolveEachChannel(op, x, kernel, bias, geometry.window);
  });
}

Layer SeparableConv(LayerConfig& config, int rank) {
  const Geometry geometry(config, rank);
  const Value depthwise = geometry.ReadKernel(config, kAny, config.Positive("depth_multiplier", 1));
  const Value pointwise = config.Weight(Shape(rank, 1).Then({kAny, config.Positive("filters")}));
  return geometry.Finish(config, [=](Builder& op, Value x, Value bias) {
    return Convolution(op, ConvolveEachChannel(op, x, depthwise, {}, geometry.window),
                       KernelForOperator(op, pointwise), bias, {});
  });
}

// How much of the image that the windows cover Keras cuts off at each end. At the upper end it may
// add some instead.
std::pair<int64_t, int64_t> TransposedCrop(int64_t span, int64_t stride, bool is_same,
                                           std::optional<int64_t> output_padding) {
  if (!is_same) return {0, -output_padding.value_or(std::max<int64_t>(stride - span, 0))};
  const int64_t total = output_padding ? span - span % 2 - *output_padding : span - stride;
  const int64_t before = std::max<int64_t>(total, 0) / 2;
  return {before, total - before};
}

Layer ConvTranspose(LayerConfig& config, int rank) {
  const Geometry geometry(config, rank);
  Expect(geometry.window.pads.empty(), "padding='causal' is not supported; use valid or same");
  Expect(config.Positive("groups", 1) == 1, "expected one group");
  const Axes given =
      config.Has("output_padding") ? config.Tuple("output_padding", rank, 0) : Axes();
  WindowOptions window = {geometry.window.strides, geometry.window.dilations, Axes(2 * rank, 0)};
  Axes extra;
  for (int i = 0; i < rank; ++i) {
    const auto [before, after] =
        TransposedCrop((geometry.kernel[i] - 1) * window.dilations[i] + 1, window.strides[i],
                       geometry.window.padding == Padding::kSameUpper,
                       given.empty() ? std::nullopt : std::optional(given[i]));
    window.pads[i] = before;
    window.pads[rank + i] = std::max<int64_t>(after, 0);
    extra.push_back(std::max<int64_t>(-after, 0));
  }
  const Value kernel = geometry.ReadKernel(config, config.Positive("filters"), kAny);
  return geometry.Finish(config, [=](Builder& op, Value x, Value bias) {
    return TransposedConvolution(op, x, KernelForOperator(op, kernel), bias, {window}, extra);
  });
}

}  // namespace

LayerKinds ConvolutionKinds() {
  LayerKinds kinds;
  AddForEachRank(kinds, "Conv$0D", Conv);
  AddForEachRank(kinds, "Conv$0DTranspose", ConvTranspose);
  for (int rank : {1, 2}) {
    kinds.push_back({absl::StrCat("DepthwiseConv", rank, "D"),
                     [=](LayerConfig& config) { return DepthwiseConv(config, rank); }});
    kinds.push_back({absl::StrCat("SeparableConv", rank, "D"),
                     [=](LayerConfig& config) { return SeparableConv(config, rank); }});
  }
  return kinds;
}

}  // namespace limber::keras_import
