#include "compiler/ops/activation.h"

#include "compiler/import/onnx/node.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber::onnx_import {
namespace {

template <Expr (*kFunction)(Expr)>
Outputs Plain(Builder& op, OnnxNode& node) {
  return Map(op, node.input(0), kFunction);
}

// For a function whose one attribute is called alpha, and is 1 by default.
template <Expr (*kFunction)(Expr, double)>
Outputs WithAlpha(Builder& op, OnnxNode& node) {
  return Map(op, node.input(0), [&](Expr x) { return kFunction(x, node.Float("alpha", 1)); });
}

Outputs AdaptGelu(Builder& op, OnnxNode& node) {
  const bool exact = node.Choice("approximate", {"none", "tanh"}) == 0;
  return Map(op, node.input(0), exact ? Gelu : TanhGelu);
}

Outputs AdaptHardSigmoid(Builder& op, OnnxNode& node) {
  return Map(op, node.input(0), [&](Expr x) {
    return HardSigmoid(x, node.Float("alpha", 0.2F), node.Float("beta", 0.5F));
  });
}

Outputs AdaptLeakyRelu(Builder& op, OnnxNode& node) {
  return Map(op, node.input(0), [&](Expr x) { return LeakyRelu(x, node.Float("alpha", 0.01F)); });
}

Outputs AdaptPRelu(Builder& op, OnnxNode& node) {
  const Value x = node.input(0);
  Value slope = node.input(1);
  ExpectSameType(x, slope);
  // Before opset 7, a list has a slope for each channel.
  if (node.opset() < 7 && slope.rank() == 1)
    slope = Unsqueeze(op, slope, AxisRange(1, x.rank() - 1));
  return Map(op, x, slope, LeakyRelu);
}

Outputs AdaptSelu(Builder& op, OnnxNode& node) {
  const float alpha = node.Float("alpha", node.opset() < 6 ? 1.6732F : 1.67326319F);
  const float gamma = node.Float("gamma", node.opset() < 6 ? 1.0507F : 1.05070102F);
  return Map(op, node.input(0), [&](Expr x) { return gamma * Elu(x, alpha); });
}

Outputs AdaptShrink(Builder& op, OnnxNode& node) {
  return Map(op, node.input(0), [&](Expr x) {
    return Shrink(AsReal(x), node.Float("lambd", 0.5F), node.Float("bias", 0));
  });
}

constexpr OnnxOperator kOperators[] = {
    {"Celu", 1, WithAlpha<Celu>},
    {"Elu", 1, WithAlpha<Elu>},
    {"Gelu", 1, AdaptGelu},
    {"HardSigmoid", 1, AdaptHardSigmoid},
    {"HardSwish", 1, Plain<HardSwish>},
    {"LeakyRelu", 1, AdaptLeakyRelu},
    {"Mish", 1, Plain<Mish>},
    {"PRelu", 2, AdaptPRelu},
    {"Relu", 1, Plain<Relu>},
    {"Selu", 1, AdaptSelu},
    {"Shrink", 1, AdaptShrink},
    {"Sigmoid", 1, Plain<Sigmoid>},
    {"Softplus", 1, Plain<Softplus>},
    {"Softsign", 1, Plain<Softsign>},
    {"Swish", 1, WithAlpha<Swish>},
    {"ThresholdedRelu", 1, WithAlpha<ThresholdedRelu>},
};

const OnnxFamily kFamily("Activations", kOperators);

}  // namespace
}  // namespace limber::onnx_import
