#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/binning.h"
#include "compiler/ops/convolution.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/pooling.h"
#include "compiler/ops/window.h"

namespace limber::torch_import {
namespace {

// One number stands for every axis.
Axes PerSpatialAxis(AtenNode& node, std::string_view name, int rank, const Axes& otherwise = {}) {
  const Axes given = node.Ints(name);
  return given.empty() ? otherwise : given.rank() == 1 ? Axes(rank, given[0]) : given;
}

WindowOptions WindowArguments(AtenNode& node, int rank, const Axes& default_strides = {}) {
  WindowOptions options{.strides = PerSpatialAxis(node, "stride", rank, default_strides),
                        .dilations = PerSpatialAxis(node, "dilation", rank),
                        .ceil_mode = node.Flag("ceil_mode")};
  if (node.overload() != "padding") {
    options.pads = PerSpatialAxis(node, "padding", rank);
    options.pads = options.pads.Then(options.pads);
  } else if (node.Choice("padding", {"valid", "same"}) == 1) {
    options.padding = Padding::kSameUpper;
  }
  return options;
}

Adapter Convolving(bool transposed) {
  return [=](Builder& op, AtenNode& node) {
    const Value weights = node.Tensor("weight");
    const Value bias = node.OptionalTensor("bias");
    const int rank = SpatialShape(weights).rank();
    const ConvolutionOptions options{WindowArguments(node, rank), node.Int("groups", 1)};
    const Axes extra = PerSpatialAxis(node, "output_padding", rank);
    return Batched(op, node.self(), rank + 2, [&](Value x) {
      return Values{node.Flag("transposed", transposed)
                        ? TransposedConvolution(op, x, weights, bias, options, extra)
                        : Convolution(op, x, weights, bias, options)};
    });
  };
}

using Pool = Values (*)(Builder& op, AtenNode& node, Value x);

Adapter Pooling(int rank, Pool pool) {
  return [=](Builder& op, AtenNode& node) {
    return Batched(op, node.self(), rank + 2, [&](Value x) { return pool(op, node, x); });
  };
}

Window PoolWindow(Builder& op, AtenNode& node, Value x) {
  const Shape image = SpatialShape(x);
  const Axes kernel = PerSpatialAxis(node, "kernel_size", image.rank());
  return Window::Over(op, image, AsSizes(kernel), WindowArguments(node, image.rank(), kernel));
}

Values Maxima(Builder& op, AtenNode& node, Value x) {
  const Window window = PoolWindow(op, node, x);
  const Value maxima = MaxPool(op, x, window);
  return {maxima, MaxPoolPositions(op, x, maxima, window)};
}

Values Averages(Builder& op, AtenNode& node, Value x) {
  const Window window = PoolWindow(op, node, x);
  const bool counts_padding = node.Flag("count_include_pad", true);
  const Value means = AveragePool(op, x, window, counts_padding);
  if (!node.Has("divisor_override")) return {means};
  // A window's 1-norm over ones is how many of its taps lie in the image.
  const Value taps = LpPool(op, Full(op, x.dtype(), x.shape().With(0, 1).With(1, 1), 1), window, 1);
  const double divisor = node.Float("divisor_override");
  return {Map(op, AveragePool(op, x, window, /*count_padding=*/false), taps,
              [&](Expr mean, Expr count) { return mean * count / divisor; })};
}

Shape Bins(Builder& op, AtenNode& node, Value x) {
  const Shape sizes = node.Sizes(op, "output_size");
  return sizes.rank() == 1 ? Shape(x.rank() - 2, sizes[0]) : sizes;
}

Values AdaptiveAverages(Builder& op, AtenNode& node, Value x) {
  return {AverageOfBins(op, x, Bins(op, node, x))};
}

Values AdaptiveMaxima(Builder& op, AtenNode& node, Value x) {
  const Value maxima = MaximumOfBins(op, x, Bins(op, node, x));
  return {maxima, PositionsInBins(op, x, maxima)};
}

// Each index is a position within its own channel.
Values Unpooled(Builder& op, AtenNode& node, Value x) {
  node.Ignore({"stride", "padding"});  // These only gave the output's size.
  const Value indices = WithRank(op, node.Tensor("indices"), x.rank());
  const Shape channels = x.shape().Before(2);
  const Shape image = node.Sizes(op, "output_size");
  const Dim pixels = Product(image);
  const Value positions = op.Generate(DType::kInt64, indices.shape(), [&](const Index& at) {
    const Expr index = indices[at];
    const Expr fault =
        op.Fault(DType::kInt64, "index ", index, " is out of range for ", pixels, " pixels");
    return Flatten(at.Before(2), channels) * pixels +
           If(index >= 0 && index < pixels, index, fault);
  });
  return {Unpool(op, x, positions, channels.Then(image))};
}

Values Columns(Builder& op, AtenNode& node, Value x) {
  const Window window = PoolWindow(op, node, x);
  const Shape shape = x.shape().Before(2).Then(window.kernel()).Then(window.windows());
  const Value taps = op.Generate(x.dtype(), shape, [&](const Index& at) {
    auto pixel = [&](const Index& position) { return x[at.Before(2).Then(position)]; };
    return window.AtTap(at.From(4), at.Before(4).From(2), pixel, 0);
  });
  return {Reshape(op, taps,
                  {x.dim(0), x.dim(1) * Product(window.kernel()), Product(window.windows())})};
}

Values Image(Builder& op, AtenNode& node, Value columns) {
  return {ColumnsToImage(op, columns, node.Sizes(op, "output_size"),
                         AsSizes(PerSpatialAxis(node, "kernel_size", 2)),
                         WindowArguments(node, 2))};
}

const AtenFamily kFamily(
    "Convolution and pooling",
    {
        {"adaptive_avg_pool1d", Pooling(1, AdaptiveAverages)},
        {"adaptive_avg_pool2d _adaptive_avg_pool2d", Pooling(2, AdaptiveAverages)},
        {"adaptive_avg_pool3d _adaptive_avg_pool3d", Pooling(3, AdaptiveAverages)},
        {"adaptive_max_pool1d", Pooling(1, AdaptiveMaxima)},
        {"adaptive_max_pool2d", Pooling(2, AdaptiveMaxima)},
        {"adaptive_max_pool3d", Pooling(3, AdaptiveMaxima)},
        {"avg_pool1d", Pooling(1, Averages)},
        {"avg_pool2d", Pooling(2, Averages)},
        {"avg_pool3d", Pooling(3, Averages)},
        {"col2im", Pooling(1, Image)},
        {"conv1d conv2d conv3d convolution", Convolving(/*transposed=*/false)},
        {"conv_transpose1d conv_transpose2d conv_transpose3d", Convolving(/*transposed=*/true)},
        {"im2col", Pooling(2, Columns)},
        {"max_pool1d max_pool1d_with_indices", Pooling(1, Maxima)},
        {"max_pool2d max_pool2d_with_indices", Pooling(2, Maxima)},
        {"max_pool3d max_pool3d_with_indices", Pooling(3, Maxima)},
        {"max_unpool2d", Pooling(2, Unpooled)},
        {"max_unpool3d", Pooling(3, Unpooled)},
    });

}  // namespace
}  // namespace limber::torch_import
