#include "compiler/ops/pooling.h"

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/binning.h"
#include "compiler/ops/creation.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"

namespace limber::keras_import {
namespace {

// The rank of an operation's images is only known when it is called.
constexpr int kAnyRank = 0;

template <Statistic kStatistic>
Layer Pooling(LayerConfig& config, int rank) {
  const ImageFormat given_format(config, rank);
  const Axes kernel = config.Ints("pool_size");
  const Axes strides = config.Has("strides") ? config.Ints("strides") : kernel;
  return DroppingMask([=, padding = ReadPadding(config)](Builder& op, Value x) {
    const ImageFormat format = rank == kAnyRank ? given_format.Fitting(x) : given_format;
    x = format.ToOperator(op, x);
    const Window window =
        Window::Over(op, SpatialShape(x), ToShape(ForEachSpatialAxis(kernel, format.rank())),
                     {.strides = ForEachSpatialAxis(strides, format.rank()), .padding = padding});
    return format.FromOperator(op, kStatistic == Statistic::kMaximum
                                       ? MaxPool(op, x, window)
                                       : AveragePool(op, x, window, /*count_padding=*/false));
  });
}

template <Statistic kStatistic>
Layer GlobalPooling(LayerConfig& config, int rank) {
  const ImageFormat format(config, rank);
  const bool keeps_axes = config.Bool("keepdims", false);
  return [=](Builder& op, LayerCall& call) {
    Value x = call.input().value();
    if (kStatistic == Statistic::kMean) x = AsReals(op, x);
    const Shape axes = ToShape(format.SpatialAxes(x));
    Value mask = kStatistic == Statistic::kMean && rank == 1 ? call.mask(1) : Value();
    if (!mask) return Tensors{Summarize(op, x, kStatistic, axes, keeps_axes)};

    mask = Unsqueeze(op, As(op, mask, DType::kBool), {format.is_channels_last() ? 2 : 1});
    RequireBroadcastsTo(op, mask, x.shape());
    const DType real = ComputeType(x.dtype());
    auto sum = [&](Value terms) { return Summarize(op, terms, Statistic::kSum, axes, keeps_axes); };
    const Value total =
        sum(Map(op, x, mask, [](Expr e, Expr is_kept) { return Select(is_kept, e, 0); }, real));
    return Tensors{Map(op, total, sum(Convert(op, mask, real)), std::divides(), x.dtype())};
  };
}

template <Value (*Pool)(Builder&, Value, const Shape&)>
Layer AdaptivePooling(LayerConfig& config, int rank) {
  const ImageFormat given_format(config, rank);
  return DroppingMask([=, sizes = config.Ints("output_size")](Builder& op, Value x) {
    const ImageFormat format = rank == kAnyRank ? given_format.Fitting(x) : given_format;
    const Shape bins = ValidShape(op, ToShape(ForEachSpatialAxis(sizes, format.rank())));
    return format.FromOperator(op, Pool(op, format.ToOperator(op, x), bins));
  });
}

template <Layer (*Configure)(LayerConfig&, int)>
Layer OfAnyRank(LayerConfig& config) {
  return Configure(config, kAnyRank);
}

}  // namespace

LayerKinds PoolingKinds() {
  LayerKinds kinds = {
      {"ops.AdaptiveAveragePool", OfAnyRank<AdaptivePooling<AverageOfBins>>},
      {"ops.AdaptiveMaxPool", OfAnyRank<AdaptivePooling<MaximumOfBins>>},
      {"ops.AveragePool", OfAnyRank<Pooling<Statistic::kMean>>},
      {"ops.MaxPool", OfAnyRank<Pooling<Statistic::kMaximum>>},
  };
  AddForEachRank(kinds, "AdaptiveAveragePooling$0D", AdaptivePooling<AverageOfBins>);
  AddForEachRank(kinds, "AdaptiveMaxPooling$0D", AdaptivePooling<MaximumOfBins>);
  AddForEachRank(kinds, "AveragePooling$0D", Pooling<Statistic::kMean>);
  AddForEachRank(kinds, "MaxPooling$0D", Pooling<Statistic::kMaximum>);
  AddForEachRank(kinds, "GlobalAveragePooling$0D", GlobalPooling<Statistic::kMean>);
  AddForEachRank(kinds, "GlobalMaxPooling$0D", GlobalPooling<Statistic::kMaximum>);
  return kinds;
}

}  // namespace limber::keras_import
