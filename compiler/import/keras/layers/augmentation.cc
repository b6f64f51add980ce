#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"

// Augmentation only happens in training. At inference, all that these layers differ in is what they
// cast to the type of their policy.
namespace limber::keras_import {
namespace {

enum class Casts : uint8_t { kNothing, kFloats, kAll };

template <Casts kCasts>
Layer Augmentation(LayerConfig& config) {
  config.IgnoreAllSettings();
  config.IgnoreDefaultOfTraining();
  if (kCasts == Casts::kNothing) config.DisableAutocast();
  return DroppingMask([dtype = config.dtype()](Builder& op, Value x) {
    return kCasts == Casts::kAll ? As(op, x, dtype) : x;
  });
}

}  // namespace

LayerKinds AugmentationKinds() {
  LayerKinds kinds = {{"RandomCrop", Augmentation<Casts::kNothing>}};
  for (const char* name : {"Equalization", "MixUp", "RandomBrightness", "RandomColorDegeneration",
                           "RandomColorJitter", "RandomContrast", "RandomGrayscale", "RandomHue",
                           "RandomInvert", "RandomPosterization", "RandomSaturation"}) {
    kinds.push_back({name, Augmentation<Casts::kFloats>});
  }
  for (const char* name :
       {"AugMix", "CutMix", "Mosaic", "RandAugment", "RandomElasticTransform", "RandomErasing",
        "RandomFlip", "RandomGaussianBlur", "RandomPerspective", "RandomRotation",
        "RandomSharpness", "RandomShear", "RandomTranslation", "RandomZoom", "Solarization"}) {
    kinds.push_back({name, Augmentation<Casts::kAll>});
  }
  return kinds;
}

}  // namespace limber::keras_import
