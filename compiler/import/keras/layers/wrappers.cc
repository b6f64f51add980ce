#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/slicing.h"

namespace limber::keras_import {
namespace {

Value MergeDirections(Builder& op, std::string_view mode, Value forward, Value backward) {
  if (mode == "concat") return Concat(op, {forward, backward}, -1);
  return Map(op, forward, backward, [&](Expr a, Expr b) {
    return mode == "mul" ? a * b : mode == "sum" ? a + b : (a + b) / 2;
  });
}

Layer Bidirectional(LayerConfig& config) {
  const Json& entry = config.Get("layer");
  const Layer forward = config.Sublayer(entry, "forward_layer");
  const Layer backward = config.Sublayer(config.Get("backward_layer"), "backward_layer");
  const bool gives_sequences = entry["config"]["return_sequences"].boolean();
  const std::string_view mode =
      config.Has("merge_mode") ? config.OneOf("merge_mode", {"concat", "sum", "mul", "ave"}) : "";
  const bool passes_mask_on = gives_sequences && PassesMaskOn(config);
  return [=, dtype = config.dtype()](Builder& op, LayerCall& call) {
    const Value mask = call.mask(2);
    const Tensors initial = call.tensors(1, "initial_state");
    const auto middle = initial.begin() + std::ssize(initial) / 2;
    auto run = [&](const Layer& layer, Tensors states) {
      LayerCall inner({{.tensors = {call.input().value()}},
                       {.name = "mask", .tensors = {call.applied_mask(2)}},
                       {.name = "initial_state", .tensors = std::move(states)}});
      const Tensors outputs = layer(op, inner);
      Expect(!outputs.empty(), "expected a recurrent layer");
      return outputs;
    };
    const Tensors ahead = run(forward, {initial.begin(), middle});
    const Tensors behind = run(backward, {middle, initial.end()});
    const Value a = As(op, ahead[0].value(), dtype);
    const Value b =
        As(op, gives_sequences ? Flip(op, behind[0].value(), 1) : behind[0].value(), dtype);

    Tensors outputs;
    for (Value y : mode.empty() ? Values{a, b} : Values{MergeDirections(op, mode, a, b)}) {
      outputs.emplace_back(y, passes_mask_on ? mask : Value());
    }
    outputs.insert(outputs.end(), ahead.begin() + 1, ahead.end());
    outputs.insert(outputs.end(), behind.begin() + 1, behind.end());
    return outputs;
  };
}

// The steps become part of the batch.
Layer TimeDistributed(LayerConfig& config) {
  const Layer layer = config.Sublayer(config.Get("layer"), "layer");
  return [=, passes_mask_on = PassesMaskOn(config)](Builder& op, LayerCall& call) {
    const Value x = call.input().value();
    const Value mask = call.mask();
    const Shape batch_and_steps = x.shape().Before(2);
    auto fold = [&](Value given) {
      RequireShape(op, "a mask", given, batch_and_steps.Then(given.shape().From(2)));
      return Reshape(op, given, given.shape().From(2).Inserting(0, Product(batch_and_steps)));
    };
    // A mask of the steps alone says nothing within one.
    LayerCall inner =
        LayerCall::On({Tensor(fold(x), mask && mask.rank() > 2 ? fold(mask) : Value())});
    const Tensors outputs = layer(op, inner);
    Expect(outputs.size() == 1, "expected a layer with one output, got ", outputs.size());
    const Value y = outputs[0].value();
    return Tensors{Tensor(Reshape(op, y, batch_and_steps.Then(y.shape().From(1))),
                          passes_mask_on ? mask : Value())};
  };
}

// The kernel is normalised in training, and saved so.
Layer SpectralNormalization(LayerConfig& config) {
  config.Ignore({"power_iterations"});
  while (config.HasVariable()) config.Variable();
  return [layer = config.Sublayer(config.Get("layer"), "layer")](Builder& op, LayerCall& call) {
    const Tensor x = call.input();
    LayerCall inner = LayerCall::On({x});
    const Tensors outputs = layer(op, inner);
    Expect(outputs.size() == 1, "expected a layer with one output, got ", outputs.size());
    return Tensors{outputs[0].As(op, x.value().dtype())};
  };
}

}  // namespace

LayerKinds WrapperKinds() {
  return {
      {"Bidirectional", Bidirectional},
      {"SpectralNormalization", SpectralNormalization},
      {"TimeDistributed", TimeDistributed},
  };
}

}  // namespace limber::keras_import
