#include "compiler/ops/activation.h"

#include "compiler/import/torch/operators/arguments.h"
#include "compiler/ops/arithmetic.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/reduce.h"
#include "compiler/ops/slicing.h"

namespace limber::torch_import {
namespace {

// `function` may read the node's other arguments.
Adapter Activation(Expr (*function)(Expr x, AtenNode& node)) {
  return [=](Builder& op, AtenNode& node) {
    return Pointwise(op, node, {node.self()}, Promotion::kCommon,
                     [&](const Elements& x) { return function(x[0], node); });
  };
}

Adapter Activation(Expr (*function)(Expr x), Promotion promotion = Promotion::kCommon) {
  return [=](Builder& op, AtenNode& node) {
    return Pointwise(op, node, {node.self()}, promotion,
                     [&](const Elements& x) { return function(x[0]); });
  };
}

Expr Like(Expr x, AtenNode& node, std::string_view name, std::optional<Expr> otherwise = {}) {
  return Cast(x.dtype(), node.Number(name, otherwise));
}

Expr ScaledElu(Expr x, AtenNode& node) {
  const Expr negative = Expm1(x * node.Float("input_scale", 1)) * node.Float("alpha", 1);
  return Select(x > 0, x, negative) * node.Float("scale", 1);
}

Expr Selu(Expr x) { return Elu(x, 1.6732632423543772) * 1.0507009873554805; }

Expr ChosenGelu(Expr x, AtenNode& node) {
  return node.Choice("approximate", {"none", "tanh"}) == 0 ? Gelu(x) : TanhGelu(x);
}

Expr HardTanh(Expr x, AtenNode& node) {
  return Clamp(x, Like(x, node, "min_val", -1), Like(x, node, "max_val", 1));
}

Expr SharpSoftplus(Expr x, AtenNode& node) {
  const double beta = node.Float("beta", 1);
  return Select(x * beta > node.Float("threshold", 20), x, Softplus(x * beta) / beta);
}

Expr Threshold(Expr x, AtenNode& node) {
  return Select(x <= Like(x, node, "threshold"), Like(x, node, "value"), x);
}

Expr InactiveRandomRelu(Expr x, AtenNode& node) {
  Expect(!node.Flag("training"), "it is not supported while training; call model.eval() first");
  node.Ignore({"noise"});
  return LeakyRelu(x, (node.Float("lower", 1.0 / 8) + node.Float("upper", 1.0 / 3)) / 2);
}

Outputs AdaptPrelu(Builder& op, AtenNode& node) {
  const Value x = node.self();
  Value slopes = node.Tensor("weight");
  if (slopes.rank() != x.rank() || x.rank() == 1) {
    const Shape ones(x.rank(), 1);
    slopes = Reshape(op, slopes, x.rank() < 2 ? ones : ones.With(1, slopes.count()));
  }
  return Map(op, x, slopes, LeakyRelu);
}

Outputs AdaptGlu(Builder& op, AtenNode& node) {
  const int64_t axis = node.Int("dim", -1);
  const Dim half = node.self().dim(axis) / 2;
  const Values halves = Split(op, node.self(), axis, {half, half});
  return Map(op, halves[0], halves[1], [](Expr x, Expr gate) { return x * Sigmoid(Widen(gate)); });
}

Adapter Normalizing(Value (*define)(Builder&, Value, int64_t)) {
  return [=](Builder& op, AtenNode& node) {
    node.Ignore({"half_to_float"});
    return define(op, WithAnAxis(op, Convert(op, node.self(), node.dtype())), node.Int("dim"));
  };
}

Expr ShrinkKeepingNan(Expr x, double threshold, double bias) {
  return Select(IsNan(x), x, Shrink(x, threshold, bias));
}

const AtenFamily kFamily(
    "Activations",
    {
        {"celu",
         Activation([](Expr x, AtenNode& node) { return Celu(x, node.Float("alpha", 1)); })},
        {"elu", Activation(ScaledElu)},
        {"gelu", Activation(ChosenGelu)},
        {"glu", AdaptGlu},
        {"hardshrink", Activation([](Expr x, AtenNode& node) {
           return ShrinkKeepingNan(x, node.Float("lambd", 0.5), 0);
         })},
        {"hardsigmoid", Activation([](Expr x) { return HardSigmoid(x, 1.0 / 6, 0.5); })},
        {"hardswish", Activation(HardSwish)},
        {"hardtanh", Activation(HardTanh)},
        {"leaky_relu", Activation([](Expr x, AtenNode& node) {
           return LeakyRelu(x, Like(x, node, "negative_slope", 0.01));
         })},
        {"log_sigmoid", Activation([](Expr x) { return -Softplus(-x); })},
        {"log_softmax _log_softmax special_log_softmax", Normalizing(LogSoftmax)},
        {"mish", Activation(Mish)},
        {"prelu", AdaptPrelu},
        {"relu", Activation(Relu)},
        {"relu6", Activation([](Expr x) { return Clamp(x, 0, 6); })},
        {"rrelu rrelu_with_noise_functional", Activation(InactiveRandomRelu)},
        {"selu", Activation(Selu)},
        {"sigmoid special_expit", Activation(Sigmoid, Promotion::kReal)},
        {"silu", Activation([](Expr x) { return Swish(x); })},
        {"softmax _softmax special_softmax", Normalizing(Softmax)},
        {"_safe_softmax", Normalizing(SafeSoftmax)},
        {"softplus", Activation(SharpSoftplus)},
        {"softshrink", Activation([](Expr x, AtenNode& node) {
           return ShrinkKeepingNan(x, node.Float("lambd", 0.5), node.Float("lambd", 0.5));
         })},
        {"tanh", Activation(Tanh, Promotion::kReal)},
        {"threshold", Activation(Threshold)},
    });

}  // namespace
}  // namespace limber::torch_import
