// The layers that keras.applications defines for ConvNeXt and InceptionResNetV2.

#include "compiler/import/keras/layers/families.h"
#include "compiler/ops/elementwise.h"

namespace limber::keras_import {
namespace {

Layer LayerScale(LayerConfig& config) {
  config.Ignore({"init_values"});
  const Value scale = config.Weight(Shape{config.Positive("projection_dim")});
  return DroppingMask([=](Builder& op, Value x) { return Map(op, x, scale, std::multiplies()); });
}

Layer CustomScaleLayer(LayerConfig& config) {
  return [scale = config.Real("scale")](Builder& op, LayerCall& call) {
    const Values inputs = Promote(op, call.inputs());
    Expect(inputs.size() == 2, "expected two inputs, got ", inputs.size());
    ExpectFloat(inputs[0]);
    return Tensors{Map(op, inputs[0], inputs[1], [&](Expr a, Expr b) { return a + b * scale; })};
  };
}

}  // namespace

LayerKinds ApplicationKinds() {
  return {{"CustomScaleLayer", CustomScaleLayer}, {"LayerScale", LayerScale}};
}

}  // namespace limber::keras_import
