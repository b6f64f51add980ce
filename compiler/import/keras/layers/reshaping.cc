#include "compiler/ops/reshaping.h"

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/padding.h"
#include "compiler/ops/resize.h"

namespace limber::keras_import {
namespace {

Layer FlattenLayer(LayerConfig& config) {
  return DroppingMask([format = ImageFormat(config, 0)](Builder& op, Value x) {
    if (!format.is_channels_last() && x.rank() > 1) x = MoveAxis(op, x, 1, -1);
    return Reshape(op, x, {x.dim(0), Product(x.shape().From(1))});
  });
}

Layer ReshapeLayer(LayerConfig& config) {
  return DroppingMask([target = ToShape(config.Ints("target_shape"))](Builder& op, Value x) {
    // A -1 follows from one sample, so that the batch may be empty.
    const Value sample = Full(op, DType::kBool, x.shape().From(1), Condition(false));
    return Reshape(op, x, ReshapeInferring(op, sample, target).shape().Inserting(0, x.dim(0)));
  });
}

Layer Permute(LayerConfig& config) {
  return DroppingMask([order = config.Ints("dims").Inserting(0, 0)](Builder& op, Value x) {
    return Transpose(op, x, order);
  });
}

Layer RepeatVector(LayerConfig& config) {
  return DroppingMask([count = config.Positive("n")](Builder& op, Value x) {
    Expect(x.rank() == 2, "expected [batch, features], got ", x.type());
    return Expand(op, Unsqueeze(op, x, {1}), x.shape().Inserting(1, count));
  });
}

// A pair of numbers for each spatial axis.
Layer ZeroPadding(LayerConfig& config, int rank) {
  const ImageFormat format(config, rank);
  return DroppingMask([=, pads = config.Tuple("padding", 2 * rank, 0)](Builder& op, Value x) {
    const Axes axes = format.SpatialAxes(x);
    Shape before(x.rank(), 0);
    Shape after(x.rank(), 0);
    for (int i = 0; i < rank; ++i) {
      before[axes[i]] = pads[2 * i];
      after[axes[i]] = pads[2 * i + 1];
    }
    return Pad(op, x, before, after);
  });
}

Layer Cropping(LayerConfig& config, int rank) {
  const ImageFormat format(config, rank);
  return DroppingMask([=, crops = config.Tuple("cropping", 2 * rank, 0)](Builder& op, Value x) {
    const Axes axes = format.SpatialAxes(x);
    for (int i = 0; i < rank; ++i) {
      const int64_t total = crops[2 * i] + crops[2 * i + 1];
      const Dim size = x.dim(axes[i]);
      op.Require(size >= total, "cannot crop ", total, " from axis ", axes[i], " of ", x.shape());
      x = Narrow(op, x, axes[i], crops[2 * i], Max(size - total, 0));
    }
    return x;
  });
}

Layer UpSampling(LayerConfig& config, int rank) {
  const ImageFormat format(config, rank);
  const Axes factors = config.Tuple("size", rank);
  // Keras's backends do not agree on the other interpolations.
  const bool repeats = config.OneOf("interpolation", {"nearest", "bilinear"}) == "nearest";
  return DroppingMask([=](Builder& op, Value x) {
    const Axes axes = format.SpatialAxes(x);
    if (repeats) {
      for (int i = 0; i < rank; ++i) x = RepeatEach(op, x, axes[i], factors[i]);
      return x;
    }
    x = format.ToOperator(op, x);
    std::vector<ResizeAxis> resized;
    for (int i = 0; i < rank; ++i)
      resized.push_back(ResizeTo(op, x, i + 2, x.dim(i + 2) * factors[i]));
    return format.FromOperator(op,
                               Resize(op, x, resized, {.interpolation = Interpolation::kLinear}));
  });
}

}  // namespace

LayerKinds ReshapingKinds() {
  LayerKinds kinds = {
      {"Flatten", FlattenLayer},
      {"Permute", Permute},
      {"RepeatVector", RepeatVector},
      {"Reshape", ReshapeLayer},
  };
  AddForEachRank(kinds, "Cropping$0D", Cropping);
  AddForEachRank(kinds, "UpSampling$0D", UpSampling);
  AddForEachRank(kinds, "ZeroPadding$0D", ZeroPadding);
  return kinds;
}

}  // namespace limber::keras_import
