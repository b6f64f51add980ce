#include "compiler/ops/convolution.h"

#include <algorithm>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/patches.h"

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

int64_t StaticSize(Value x, int axis) {
  const int64_t size = x.dim(axis).constant().value_or(0);
  Expect(size > 0, "expected a fixed, positive size on axis ", axis, " of ", x.type());
  return size;
}

// `kernel` is [taps..., channels, multiplier].
Value ConvolveEachChannel(Builder& op, Value x, Value kernel, Value bias,
                          const WindowOptions& window) {
  const Dim channels = kernel.dim(-2);
  const Value filters =
      Reshape(op, kernel, kernel.shape().Before(-2).Then({1, channels * kernel.dim(-1)}));
  return Convolution(op, x, KernelForOperator(op, filters), bias, {window, StaticSize(kernel, -2)});
}

Layer Conv(LayerConfig& config, int rank) {
  IgnoreLora(config);
  config.Ignore({"quantization_config"});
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

// `kernel` is [taps..., filters, channels], and `output_padding` may be empty.
Value ConvolveTransposed(Builder& op, Value x, Value kernel, Value bias, const WindowOptions& given,
                         const Axes& output_padding) {
  Expect(given.pads.empty(), "padding='causal' is not supported; use valid or same");
  const int rank = kernel.rank() - 2;
  WindowOptions window = {given.strides, given.dilations, Axes(2 * rank, 0)};
  Axes extra;
  for (int i = 0; i < rank; ++i) {
    const auto [before, after] =
        TransposedCrop((StaticSize(kernel, i) - 1) * window.dilations[i] + 1, window.strides[i],
                       given.padding == Padding::kSameUpper,
                       output_padding.empty() ? std::nullopt : std::optional(output_padding[i]));
    window.pads[i] = before;
    window.pads[rank + i] = std::max<int64_t>(after, 0);
    extra.push_back(std::max<int64_t>(-after, 0));
  }
  return TransposedConvolution(op, x, KernelForOperator(op, kernel), bias, {window}, extra);
}

Layer ConvTranspose(LayerConfig& config, int rank) {
  const Geometry geometry(config, rank);
  Expect(config.Positive("groups", 1) == 1, "expected one group");
  const Axes extra =
      config.Has("output_padding") ? config.Tuple("output_padding", rank, 0) : Axes();
  const Value kernel = geometry.ReadKernel(config, config.Positive("filters"), kAny);
  return geometry.Finish(config, [=](Builder& op, Value x, Value bias) {
    return ConvolveTransposed(op, x, kernel, bias, geometry.window, extra);
  });
}

// The operands are an image, with its channels first, and then its kernels.
using Convolve = std::function<Value(Builder&, const Values& operands, const WindowOptions&)>;

Layer ConvolvingOperation(LayerConfig& config, size_t kernels, Convolve convolve) {
  const ImageFormat any_format(config, 0);
  const Axes strides = config.Ints("strides");
  const Axes dilations = config.Ints("dilation_rate");
  const Padding padding = ReadPadding(config);
  return [=](Builder& op, LayerCall& call) {
    Values operands = Promote(op, call.all_positional());
    Expect(operands.size() == kernels + 1, "expected an image and ", kernels, " kernels");
    const ImageFormat format = any_format.Fitting(operands[0]);
    operands[0] = format.ToOperator(op, operands[0]);
    const WindowOptions window = {.strides = ForEachSpatialAxis(strides, format.rank()),
                                  .dilations = ForEachSpatialAxis(dilations, format.rank()),
                                  .padding = padding};
    return Tensors{format.FromOperator(op, convolve(op, operands, window))};
  };
}

Layer ConvOperation(LayerConfig& config) {
  return ConvolvingOperation(config, 1, [](Builder& op, const Values& x, const auto& window) {
    const int64_t groups = StaticSize(x[0], 1) / StaticSize(x[1], -2);
    return Convolution(op, x[0], KernelForOperator(op, x[1]), {}, {window, groups});
  });
}

Layer DepthwiseConvOperation(LayerConfig& config) {
  return ConvolvingOperation(config, 1, [](Builder& op, const Values& x, const auto& window) {
    return ConvolveEachChannel(op, x[0], x[1], {}, window);
  });
}

Layer SeparableConvOperation(LayerConfig& config) {
  return ConvolvingOperation(config, 2, [](Builder& op, const Values& x, const auto& window) {
    return Convolution(op, ConvolveEachChannel(op, x[0], x[1], {}, window),
                       KernelForOperator(op, x[2]), {}, {});
  });
}

Layer ConvTransposeOperation(LayerConfig& config) {
  const Axes extra = config.Ints("output_padding");
  return ConvolvingOperation(config, 1, [=](Builder& op, const Values& x, const auto& window) {
    return ConvolveTransposed(op, x[0], x[1], {}, window,
                              extra.empty() ? extra : ForEachSpatialAxis(extra, x[0].rank() - 2));
  });
}

// Fold and Unfold are PyTorch's, with the channels first.
WindowOptions ReadFolding(LayerConfig& config) {
  const Axes pads = config.Tuple("padding", 2, 0);
  return {config.Tuple("stride", 2), config.Tuple("dilation", 2), pads.Then(pads)};
}

Layer Unfold(LayerConfig& config) {
  const Shape kernel = ToShape(config.Tuple("kernel_size", 2));
  return DroppingMask([=, options = ReadFolding(config)](Builder& op, Value x) {
    Expect(x.rank() == 4, "expected [batch, channels, height, width], got ", x.type());
    const Window window = Window::Over(op, SpatialShape(x), kernel, options);
    return Reshape(op, Patches(op, x, window),
                   {x.dim(0), x.dim(1) * Product(kernel), Product(window.windows())});
  });
}

Layer Fold(LayerConfig& config) {
  const Shape kernel = ToShape(config.Tuple("kernel_size", 2));
  const Shape image = ToShape(config.Tuple("output_size", 2));
  return DroppingMask([=, options = ReadFolding(config)](Builder& op, Value x) {
    return ColumnsToImage(op, x, image, kernel, options);
  });
}

}  // namespace

LayerKinds ConvolutionKinds() {
  LayerKinds kinds = {
      {"ops.Conv", ConvOperation},
      {"ops.ConvTranspose", ConvTransposeOperation},
      {"ops.DepthwiseConv", DepthwiseConvOperation},
      {"ops.Fold", Fold},
      {"ops.SeparableConv", SeparableConvOperation},
      {"ops.Unfold", Unfold},
  };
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
