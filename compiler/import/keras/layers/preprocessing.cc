#include <algorithm>

#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/resize.h"

namespace limber::keras_import {
namespace {

Value ReadConstant(LayerConfig& config, std::string_view key) {
  const Json& given = config.Get(key);
  Expect(Tensor::IsConstant(given), "expected numbers as '", key, "', got ", given.Describe());
  return Tensor::Constant(given).value();
}

Layer Rescaling(LayerConfig& config) {
  const Values terms = {ReadConstant(config, "scale"), ReadConstant(config, "offset")};
  return KeepingMask([=, dtype = config.dtype()](Builder& op, Value x) {
    const Value scaled = Map(op, As(op, x, dtype), As(op, terms[0], dtype), std::multiplies());
    return Map(op, scaled, As(op, terms[1], dtype), std::plus());
  });
}

Layer Normalization(LayerConfig& config) {
  const Axes axes = config.Ints("axis");
  const bool inverts = config.Bool("invert", false);
  config.Ignore({"variance"});
  const bool is_adapted = !config.Has("mean");
  const Value mean = is_adapted ? config.Variable() : ReadConstant(config, "mean");
  const Value variance = is_adapted ? config.Variable() : ReadConstant(config, "variance");
  if (is_adapted) config.Variable();  // how many samples it has seen
  return KeepingMask([=, dtype = config.dtype()](Builder& op, Value x) {
    Axes kept = NormalizeAxes(axes, x.rank());
    std::ranges::sort(kept);
    // The axes of a statistic are the last of those that are kept.
    auto spread = [&](Value statistic) {
      Shape shape(x.rank(), 1);
      const int rank = std::min(statistic.rank(), kept.rank());
      for (int axis = -rank; axis < 0; ++axis) shape[kept[axis]] = statistic.dim(axis);
      return As(op, Reshape(op, statistic, shape), dtype);
    };
    const Value deviation =
        MapReal(op, spread(variance), [](Expr v) { return Max(Sqrt(v), 1e-7); });
    return MapAll(op, dtype, {As(op, x, dtype), spread(mean), deviation}, [&](const auto& e) {
      return inverts ? Widen(e[1]) + e[0] * e[2] : (e[0] - e[1]) / Widen(e[2]);
    });
  });
}

Layer Resizing(LayerConfig& config) {
  const ImageFormat format(config, 2);
  const Axes size = {config.Positive("height"), config.Positive("width")};
  Expect(!config.Bool("crop_to_aspect_ratio", false) && !config.Bool("pad_to_aspect_ratio", false),
         "crop_to_aspect_ratio and pad_to_aspect_ratio are not supported; crop or pad beforehand");
  config.IgnoreTrainingArgument();
  config.Ignore({"fill_mode", "fill_value", "bounding_box_format"});
  // Keras's backends do not agree on the other interpolations.
  const bool blends = config.OneOf("interpolation", {"bilinear", "nearest"}) == "bilinear";
  const bool antialiases = config.Bool("antialias", false) && blends;
  const ResizeOptions options = {
      .interpolation = blends ? Interpolation::kLinear : Interpolation::kNearest,
      .rounding = ResizeOptions::Rounding::kHalfUp,
      .antialias = antialiases,
      .exclude_outside = antialiases};
  return DroppingMask([=, dtype = config.dtype()](Builder& op, Value x) {
    x = format.ToOperator(op, As(op, x, dtype));
    const std::vector axes = {ResizeTo(op, x, 2, size[0]), ResizeTo(op, x, 3, size[1])};
    return format.FromOperator(op, Resize(op, x, axes, options));
  });
}

Layer CenterCrop(LayerConfig& config) {
  const ImageFormat format(config, 2);
  const Shape size = {config.Positive("height"), config.Positive("width")};
  config.IgnoreTrainingArgument();
  config.Ignore({"bounding_box_format"});
  return DroppingMask([=, dtype = config.dtype()](Builder& op, Value x) {
    const Axes axes = format.SpatialAxes(x);
    for (int i : {0, 1}) {
      const Dim excess = x.dim(axes[i]) - size[i];
      op.Require(excess >= 0, "expected an image of at least ", size, ", got ", x.shape(),
                 "; enlarge it with Resizing");
      x = Narrow(op, x, axes[i], Max(excess, 0) / 2, size[i]);
    }
    return As(op, x, dtype);
  });
}

// Random augmentation only happens in training.
void IgnoreAugmentation(LayerConfig& config) {
  config.IgnoreAllSettings();
  // From this version on, a call that records training=True has asked for it.
  if (config.version() < KerasVersion{3, 16}) config.IgnoreTrainingArgument();
}

Layer Augmentation(LayerConfig& config) {
  IgnoreAugmentation(config);
  return DroppingMask([](Builder&, Value x) {
    // Some of these layers cast integers, and which do depends on the version.
    Expect(IsFloat(x.dtype()), "expected a floating-point image, got ", x.type(),
           "; put Rescaling before this layer");
    return x;
  });
}

// These always cast.
Layer GeometricAugmentation(LayerConfig& config) {
  IgnoreAugmentation(config);
  return DroppingMask([dtype = config.dtype()](Builder& op, Value x) { return As(op, x, dtype); });
}

}  // namespace

LayerKinds PreprocessingKinds() {
  LayerKinds kinds = {
      {"CenterCrop", CenterCrop},
      {"Normalization", Normalization},
      {"Rescaling", Rescaling},
      {"Resizing", Resizing},
  };
  for (const char* name : {"Flip", "Rotation", "Translation", "Zoom"}) {
    kinds.push_back({absl::StrCat("Random", name), GeometricAugmentation});
  }
  for (const char* name :
       {"Brightness", "ColorDegeneration", "ColorJitter", "Contrast", "Erasing", "GaussianBlur",
        "Grayscale", "Hue", "Invert", "Perspective", "Saturation", "Sharpness", "Shear"}) {
    kinds.push_back({absl::StrCat("Random", name), Augmentation});
  }
  return kinds;
}

}  // namespace limber::keras_import
